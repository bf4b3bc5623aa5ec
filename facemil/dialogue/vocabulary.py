"""Words that tell a speaker's name from the other things that stand before a colon or in brackets."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GROUPS = _words("""
    all both everyone everybody together others rest several various crowd audience group gang guys girls
    boys men women ladies kids children people voices chorus choir class students guests friends party
    family team crew unison unknown unidentified someone somebody tous todos alle tutti все 众人 全員 一同
""")

EVERYBODY = _words("all both everyone everybody")  # as the first word of a label

# What diarisers and meeting recorders call a voice, before its number.
SPEAKER = _words("""
    speaker spk spkr talker participant sprecher locuteur intervenant hablante orador falante parlante spreker
    спикер говорящий 说话人 发言人 說話人 話者 화자
""")

# Said of many people in one film, so subtitles that use them name nobody.
ANYONE = _words("""
    man woman boy girl guy kid child lady person male female voice speaker baby default
""")

ROLES = ANYONE | _words("""
    agent captain cop detective doctor dr driver father guard inspector judge king lord miss mother mr mrs ms
    nurse officer prince princess professor queen reporter senator sergeant sir sister soldier student
    teacher uncle aunt waiter waitress young old little big the
""")

HEARD_ONLY = _words(
    "announcer computer intercom loudspeaker machine narrator pa radio television tv voice voicemail"
)

# A second word that makes another person of the same first name.
KIN = _words("jr junior sr senior ii iii double clone lookalike impersonator twin fan")

PARTICLES = _words("al bin da de del della der di du el la le of the van von")

PREPOSITIONS = _words("about and as at back behind for from in inside into on outside over through to with")

# Found in a sentence that happens to hold a colon, and not in a name.
SENTENCE = _words("""
    i i'm i'll i've you you're your we we're our us they he she it it's me my this that that's these those
    there there's here here's is are was were be been am have has had does did don't can't not what what's
    which why how when where because but if then just only like say says said goes tell ask remember listen
    look consider repeat answer question questions rule rules thing things reason problem lesson step tip
    fact words word news example idea plan point advice translation quote warning caution attention
    reminder update first second third finally yes okay well oh hey ps
""")

# Front matter, and the headings of a script.
HEADINGS = _words("""
    by written directed produced transcribed transcriber transcriber's transcript transcription teleplay
    story subtitles subtitle subs captions sync synced translated title episode season series production
    airdate aired originally original date copyright disclaimer source note notes cast starring credits
    characters summary synopsis setting location time scene act int ext cut fade dissolve continued
    caption super insert montage flashback teaser prologue epilogue http https www end omitted angle pov
    closeup intercut
""")

# The stems of what subtitles put in brackets: sounds, and manners of speaking.
_NOISES = """
    accent alarm angri applaud applause aside bang bark beat beep bell blare? blow breathe? buzz cackle?
    calm chant chatter cheer chime? chinese chirp choke? chuckle? clamou?r clang clank clap clatter clear
    click clink close? commotion continue? cough crack crash creak cries crowd cry ding distant distorted
    dog door doorbell echo engine english exclaim exhale? explode? explosion fade? firm footstep foreign
    french gasp gentl german giggle? glass groan growl grunt gulp gunfire gunshot hiss honk horn howl hum
    imitate? inaudible indistinct inhale? italian japanese knock korean language laugh laughter loud mimic
    moan mouth muffle? mumble? murmur music mutter nervous noise open pant pause? phone play quiet read rev
    ring roar rumble? russian rustle? sad sarcastic sarcastical scoff scream screech shatter shout shriek
    shush sigh silence sing singsong siren slam slur snarl sneeze? snicker sniff sniffle? snore? snort sob
    soft song sound spanish speak splash squeak squeal stammer static stutter swallow talk tap telephone
    theme thud thump thunder tick tire wail water weak weep wheeze? whimper whine? whir whisper whistle?
    whoop wince? wind yawn yell yelp
"""
SOUND = re.compile(rf"(?:{'|'.join(_NOISES.split())})(?:[bgmpr]?(?:ing|ed)|e?s|ly)?")

_DEVICES = (
    r"(?:tele|cell ?|speaker ?)?phone|(?:answering )?machine|voice ?mail|radio|intercom|tv|television"
    r"|(?:loud)?speakers?|p\.?a\b\.?|tape|recording|walkie(?:-talkie)?|comms?"
)
OFF_SCREEN = re.compile(
    r"\b(?:v[./] ?o|o[./] ?[sc]|vo|oov|voice[- ]?over|off[- ]?(?:screen|camera|stage)|narrating|filtered"
    rf"|(?:on|over|via|through) (?:the )?(?:{_DEVICES}))\b\.?|(?<=[(\[])(?:os|oc|off)(?=[)\]])",
    re.IGNORECASE,
)
