"""A session of botocore, the engine of boto3. boto3's own would only add imports."""

import os
from typing import Any

from botocore.loaders import Loader, create_loader
from botocore.session import Session


class _Loader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore's own opens the folder of every service, although it needs only the one that it loads."""
        folders = filter(os.path.isdir, self.search_paths)
        return sorted({name for folder in folders for name in os.listdir(folder)})


def new_session(profile: str | None) -> Any:
    session = Session(profile=profile)
    search_paths = create_loader(session.get_config_variable("data_path")).search_paths
    session.register_component("data_loader", _Loader(search_paths, include_default_search_paths=False))
    # Parsing the dates in a listing takes longer than fetching it, and few calls need them.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    return session
