"""The public names for releases. A program that only loads and saves never imports them."""

from ._stored.comparing import ModelDiff as ModelDiff
from ._stored.versions import VersionInfo as VersionInfo
from ._verbs.compare import diff as diff, digest as digest
from ._verbs.versions import restore as restore, versions as versions
