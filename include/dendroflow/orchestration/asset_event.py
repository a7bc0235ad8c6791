"""The child process of `announce`: records an Asset's event as Airflow's REST API does."""

import json
import sys
from pathlib import Path

import sqlalchemy as sa
from airflow import settings
from airflow.assets.manager import asset_manager
from airflow.models.asset import AssetModel
from airflow.utils.db import check_migrations
from airflow.utils.session import create_session

from dendroflow.orchestration.announce import NO_DATABASE


def main(name: str) -> int | str:
    """The exit code, or the cause of a failure."""
    url = settings.get_engine().url
    file = Path(url.database or "")
    # Connecting would create the file.
    if url.get_backend_name() == "sqlite" and not (file.exists() and file.stat().st_size):
        is_default = file == Path(settings.AIRFLOW_HOME, "airflow.db")
        return NO_DATABASE if is_default else f"there is no database in {file}"
    try:
        check_migrations(timeout=1)
        record(name, json.load(sys.stdin))
    except TimeoutError:
        return "its database has not been migrated to the installed version of Airflow"
    except sa.exc.DBAPIError as error:
        return str(error.orig).partition("\n")[0]
    return 0


def record(name: str, extra: dict[str, str | None]) -> None:
    with create_session() as session:
        asset = session.scalar(sa.select(AssetModel).filter_by(name=name, uri=name))
        if asset is None:  # No DAG declares it, but one may refer to it by name.
            asset = AssetModel(name=name, uri=name, group="asset")
            session.add(asset)
            session.flush()
        asset_manager.register_asset_change(asset=asset, extra=extra, session=session)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
