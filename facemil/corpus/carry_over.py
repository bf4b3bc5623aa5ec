"""Fitting a newly proposed cast to the one that the folder has, so that ids, names and edits last.

The method groups tracks into clusters, and knows nothing of earlier runs. Here each cluster becomes a person:

1. A cluster takes the id that most of its screen time had. Failing that, it takes the id of the person
   with its face or its name. Any other cluster is a new person.
2. A person whom the user has edited or confirmed is pinned. They lose no track, and take none from another
   person. They gain only tracks that were nobody's, such as those of a new episode.
3. A person keeps a name that came from an episode which this run leaves out.
4. A name that the user has given or confirmed goes to nobody else.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, unit
from facemil.cast.result import Cast
from facemil.corpus.corrections.apply import NOBODY, EditedCast
from facemil.corpus.corrections.places import Places
from facemil.corpus.remembered import RememberedTracks

# A person with less than this share of a cluster's screen time is a stray in it, and does not speak for it.
# It is set by hand, well above the share of wrong tracks in a cluster and well below a half.
MIN_SHARE = 0.2


def carry_over(
    before: EditedCast,
    proposal: Cast,
    places: Places,
    lasting_names: Collection[str],
    recognised: Mapping[int, int],
) -> RememberedTracks:
    """The remembered tracks of `before`, with the `proposal` for this run's tracks as their proposed cast.

    `lasting_names` go to nobody new. Their people keep them, unless the proposal gives those another name.
    `recognised` gives the person whose face some clusters have, from episodes that this run leaves out.
    """
    remembered, present = before.remembered, places.remembered_of_track
    clusters = proposal.labels
    old_ids = np.where(before.is_ignored_track, NOBODY, before.person)[present]
    is_pinned = before.pinned()[present]

    id_of_cluster = _inherited_ids(before, clusters, old_ids, is_pinned, remembered.seconds[present])
    _add_known_people(id_of_cluster, recognised, proposal, before)
    newcomers = np.setdiff1d(clusters[clusters >= 0], np.flatnonzero(id_of_cluster >= 0))
    id_of_cluster[newcomers] = before.next_person + np.arange(len(newcomers))
    ids = id_of_cluster[clusters]

    joins_pinned = np.isin(ids, list(before.pinned_people))
    _share_out_mixed_clusters(
        ids,
        clusters,
        old_ids,
        joins_pinned,
        remembered.seconds[present],
        lambda which: places.embeddings(present[which]),
    )
    was_somebody_else = (old_ids != NOBODY) & (old_ids != ids)
    stays = is_pinned | (joins_pinned & was_somebody_else)
    ids = np.where(stays, remembered.person[present], ids)

    people = remembered.person.copy()
    people[present] = ids
    name_of_person = _name_of_people(before, proposal, id_of_cluster, lasting_names)
    names = np.array([name_of_person.get(person, "") for person in people.tolist()], object)
    # A method may name only some of a cluster's tracks, or a track that it gives to nobody.
    follows_proposal = ids == id_of_cluster[clusters]
    naming = [
        cluster
        for cluster, name in _name_of_clusters(proposal).items()
        if name_of_person.get(id_of_cluster[cluster]) == name
    ]
    has_own_name = follows_proposal & np.isin(clusters, [NOBODY, *naming])
    names[present[has_own_name]] = proposal.names[has_own_name]

    confidence = remembered.confidence.copy()
    confidence[present] = np.where(stays & ~follows_proposal, confidence[present], proposal.confidence)
    return remembered.with_cast(people, names, confidence, name_of_person)


def _inherited_ids(
    before: EditedCast, clusters: NDArray, old_ids: NDArray, is_pinned: NDArray, seconds: NDArray
) -> NDArray:
    """(clusters + 1,): each cluster's old id, or NOBODY. The last value is for the tracks in no cluster."""
    id_of_cluster = np.full(clusters.max(initial=-1) + 2, NOBODY)
    cluster_seconds = np.bincount(clusters + 1, seconds)[1:]
    known = (clusters >= 0) & (old_ids != NOBODY)
    pairs, pair = np.unique(np.column_stack([clusters, old_ids])[known], axis=0, return_inverse=True)
    shared_seconds = np.bincount(pair.ravel(), seconds[known])
    pinned_seconds = np.bincount(pair.ravel(), (seconds * is_pinned)[known])
    taken = set()
    for number in np.argsort(-shared_seconds, kind="stable").tolist():
        cluster, id = pairs[number].tolist()
        speaks_for_it = (
            id in before.pinned_people and pinned_seconds[number] >= MIN_SHARE * cluster_seconds[cluster]
        )
        # An id goes to one cluster, but a pinned person may be spread over several. A stray that the user
        # ignored must not take a whole cluster out of the tables.
        is_free = id not in taken and id not in before.ignored_people
        if id_of_cluster[cluster] == NOBODY and (is_free or speaks_for_it):
            id_of_cluster[cluster] = id
            taken.add(id)
    return id_of_cluster


def _add_known_people(
    id_of_cluster: NDArray, recognised: Mapping[int, int], proposal: Cast, before: EditedCast
) -> None:
    """Give a cluster with no id that of the person with its face or its name, if no other cluster has it."""
    id_of_name = dict(zip(before.names().tolist(), before.person.tolist(), strict=True))
    namesakes = [
        (cluster, id_of_name.get(name, NOBODY)) for cluster, name in _name_of_clusters(proposal).items()
    ]
    taken = set(id_of_cluster.tolist())
    for cluster, id in [*recognised.items(), *namesakes]:
        if id_of_cluster[cluster] == NOBODY and id not in taken:
            id_of_cluster[cluster] = id
            taken.add(id)


def _share_out_mixed_clusters(
    ids: NDArray,
    clusters: NDArray,
    old_ids: NDArray,
    joins_pinned: NDArray,
    seconds: NDArray,
    embeddings: Callable[[NDArray], NDArray],
) -> None:
    """Where a cluster mixes a pinned person with another, give each new track to the one it resembles."""
    for cluster in np.unique(clusters[joins_pinned & (old_ids == NOBODY)]):
        old = np.flatnonzero((clusters == cluster) & (old_ids != NOBODY))
        people, person = np.unique(old_ids[old], return_inverse=True)
        rivals = np.bincount(person, seconds[old]) >= MIN_SHARE * seconds[old].sum()
        if rivals.sum() > 1:
            centres = unit(group_sums(embeddings(old), person, len(people)))[rivals]
            new = np.flatnonzero((clusters == cluster) & (old_ids == NOBODY))
            ids[new] = people[rivals][np.argmax(embeddings(new) @ centres.T, axis=1)]


def _name_of_people(
    before: EditedCast, proposal: Cast, id_of_cluster: NDArray, lasting_names: Collection[str]
) -> dict[int, str]:
    """The name of each person's largest cluster, unless it is another's to keep; or else their old name."""
    old_names = before.remembered.name_of_person
    in_a_cluster = set(id_of_cluster.tolist())
    owners = {name: person for person, name in old_names.items() if name in lasting_names}
    owners |= {name: person for person, name in before.held_names().items()}

    name_of_person: dict[int, str] = {}
    for cluster, name in _name_of_clusters(proposal).items():
        person = int(id_of_cluster[cluster])
        if owners.get(name, person) == person:
            name_of_person.setdefault(person, name)
    in_use = set(name_of_person.values())
    for person, name in old_names.items():
        may_last = name in lasting_names or person not in in_a_cluster
        if may_last and name not in in_use and owners.get(name, person) == person:
            name_of_person.setdefault(person, name)
    return name_of_person


def _name_of_clusters(proposal: Cast) -> dict[int, str]:
    """The name of each cluster that has one, by falling screen time."""
    named = (proposal.labels >= 0) & (proposal.names != "")
    return dict(sorted(zip(proposal.labels[named].tolist(), proposal.names[named].tolist(), strict=True)))
