"""Tells delta-rs, which has its own clients, where fsspec would go and as whom."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from fsspec.asyn import sync
from fsspec.implementations.local import LocalFileSystem

from dendroflow.sources.files import File


def delta_location(folder: File) -> tuple[str, dict[str, str]]:
    """Its URI and storage options. Those hold secrets, and must be neither stored nor shown."""
    if isinstance(folder.fs, LocalFileSystem):
        return Path(folder.path).as_uri(), {}
    uri = folder.fs.unstrip_protocol(folder.path)
    return uri, _s3_options(folder.fs, folder.path.partition("/")[0]) if uri[:3] == "s3:" else {}


def _s3_options(fs: Any, bucket: str) -> dict[str, str]:
    client = fs.s3.meta
    options = {"aws_region": client.region_name}
    if client.endpoint_url.endswith(".amazonaws.com"):
        with suppress(OSError):  # Unlike s3fs, delta-rs follows no redirect to another region.
            options["aws_region"] = fs.call_s3("head_bucket", Bucket=bucket).get("BucketRegion")
    else:
        options |= {"aws_endpoint_url": client.endpoint_url, "aws_allow_http": "true"}
    if options["aws_region"] in (None, "aws-global"):
        options["aws_region"] = "us-east-1"
    if fs.anon:
        return options | {"aws_skip_signature": "true"}
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    keys = [fs.client_kwargs.get(name) for name in names]
    keys = [fs.key, fs.secret, fs.token] if fs.key else keys
    if not keys[0]:
        keys = sync(fs.loop, _session_keys, fs.session)
    return options | {name: key for name, key in zip(names, keys, strict=True) if key}


async def _session_keys(session: Any) -> list[str | None]:
    """From the environment, a profile or a role."""
    if not (found := await session.get_credentials()):
        raise PermissionError("no AWS credentials were found")
    keys = await found.get_frozen_credentials()
    return [keys.access_key, keys.secret_key, keys.token]
