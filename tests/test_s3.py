"""The tests of Delta and Iceberg again, on an S3-compatible server on loopback."""

import os
import pickle
import shutil
import socket
import subprocess
from importlib.util import find_spec
from uuid import uuid4

import pytest
from deltalake import write_deltalake

from dendroflow.sources.settings import Source
from dendroflow.sources.tables import open_source
from tests.lakes import Lake
from tests.sources.test_delta import (
    numbered,
    rows_of,
    test_an_overwrite_a_delete_and_a_compaction_give_the_current_rows,  # noqa: F401
    test_odd_partitions_and_a_new_column,  # noqa: F401
)
from tests.sources.test_iceberg import create, test_a_delete_gives_the_current_rows  # noqa: F401
from tests.support import ROOT, free_port, kill_tree, missing, wait_for
from tests.warehouse.test_delta import test_ids_turn_to_text_on_the_first_night_that_needs_it  # noqa: F401

KEY, SECRET = "test", "test-s3cret"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    weed = shutil.which("weed") or shutil.which("weed", path=ROOT / ".tools/bin")
    if not weed or not find_spec("s3fs"):
        missing("SeaweedFS or s3fs is not installed")
    from s3fs import S3FileSystem

    root = tmp_path_factory.mktemp("s3")
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    command = [weed, "server", "-s3", f"-dir={root}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    command += ["-master.peers=none", "-volume.max=32"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    with (root / "log").open("w") as log:
        server = subprocess.Popen(command, env=keys, cwd=root, stdout=log, stderr=log)

    def listens():
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", ports["s3"]))

    try:
        wait_for(listens, 120, "the object store")
        url = f"http://127.0.0.1:{ports['s3']}"
        with pytest.MonkeyPatch.context() as patch:
            _lead_to(url, patch)
            S3FileSystem(skip_instance_cache=True).mkdir("lake")
        yield url
    finally:
        kill_tree(server)


@pytest.fixture
def lake(s3_server, monkeypatch):
    from s3fs import S3FileSystem

    _lead_to(s3_server, monkeypatch)
    delta = {"aws_endpoint_url": s3_server, "aws_allow_http": "true", "aws_region": "us-east-1"}
    delta |= {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    iceberg = {"s3.endpoint": s3_server, "s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
    iceberg |= {"s3.region": "us-east-1", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    yield Lake(f"s3://lake/{uuid4().hex}", delta, iceberg)
    S3FileSystem.clear_instance_cache()


def _lead_to(url, monkeypatch):
    for name in [*os.environ]:
        if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def test_delta_rs_gets_the_keys_of_a_profile_and_nothing_keeps_them(
    lake, folder, tmp_path, monkeypatch
):
    write_deltalake(lake.uri, numbered(range(3)), storage_options=lake.delta)
    keys = tmp_path / "credentials"
    keys.write_text(f"[night]\naws_access_key_id = test\naws_secret_access_key = {SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    monkeypatch.setenv("AWS_PROFILE", "night")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    scan = open_source(Source(path=lake.uri), folder)
    assert rows_of(scan) == numbered(range(3))
    assert SECRET.encode() not in pickle.dumps(scan)
