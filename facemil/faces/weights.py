"""Where a network's weights are: on the model hub, in the user's folder, or in an installed package.

Every file is checked against its SHA-256 before it is parsed.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from facemil._download import check_file, download
from facemil.errors import ModelError


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face hub. `revision` is a commit of its repository."""

    repository: str
    revision: str
    name: str
    sha256: str

    def find(self, folder: Path | None) -> Path:
        """The checked file in `folder`. With None it is in the hub's cache, and is downloaded if need be."""
        if folder is None:
            return download(self.repository, self.revision, {self.name: self.sha256}) / self.name
        check_file(folder / self.name, self.sha256)
        return folder / self.name

    def read(self, folder: Path | None) -> bytes:
        """The contents of the file that `find` gives."""
        return self.find(folder).read_bytes()


@dataclass(frozen=True)
class PackageFile:
    """A file at `path` inside an installed package."""

    package: str
    path: str
    sha256: str

    def read(self) -> bytes:
        """The checked contents. The package is never imported: one needs TensorFlow, one pkg_resources."""
        spec = find_spec(self.package)
        if spec is None or spec.origin is None:
            raise ModelError(f"the builtin models need the package {self.package}: reinstall facemil")
        path = Path(spec.origin).parent / self.path
        check_file(path, self.sha256)
        return path.read_bytes()
