"""Puts a store's `storage_options` into Hadoop's terms, for the jvm engine."""

from typing import Any
from urllib.parse import urlsplit

from ..errors import require
from ..stores.store import Store

_S3A = {
    "access_key_id": "access.key",
    "secret_access_key": "secret.key",
    "session_token": "session.token",
    "token": "session.token",
    "endpoint": "endpoint",
    "endpoint_url": "endpoint",
    "region": "endpoint.region",
    "default_region": "endpoint.region",
}
# These decide how an object is stored, or who writes and pays. Hadoop has its own ways.
_OF_THE_OBJECT = (
    "encryption",
    "sse_",
    "request_payer",
    "checksum_algorithm",
    "credential_provider",
)


def settings(store: Store) -> dict[str, str]:
    """What Hadoop is told beyond the cluster's configuration."""
    url, options = urlsplit(store.hadoop_url()), _options(store)
    if url.scheme == "hdfs":
        return {key: str(value) for key, value in options.items() if "." in key}
    if url.scheme != "s3a":
        return {}
    s3a = {_S3A[key]: str(value) for key, value in options.items() if key in _S3A}
    if options.get("profile") and "access.key" not in s3a:
        session = require("boto3", "cloud").Session(profile_name=options["profile"])
        names = ("access.key", "secret.key", "session.token")
        keys = session.get_credentials().get_frozen_credentials()
        s3a |= {name: key for name, key in zip(names, keys, strict=False) if key}
    if "access.key" in s3a:
        kind = "Temporary" if "session.token" in s3a else "Simple"
        s3a["aws.credentials.provider"] = f"org.apache.hadoop.fs.s3a.{kind}AWSCredentialsProvider"
    if "endpoint" in s3a:
        by_host = str(options.get("virtual_hosted_style_request")).lower() == "true"
        s3a["path.style.access"] = str(not by_host).lower()
    # By bucket, since such a setting of the cluster's would win over a general one.
    return {f"fs.s3a.bucket.{url.netloc}.{key}": value for key, value in s3a.items()}


def unobeyed(store: Store) -> list[str]:
    """The options that a write through Hadoop would go against."""
    return [key for key in _options(store) if any(part in key for part in _OF_THE_OBJECT)]


def _options(store: Store) -> dict[str, Any]:
    given = store.settings().get("storage_options") or {}
    if store.hadoop_url().startswith("hdfs:"):
        return dict(given)
    merged = {**(given.get("config") or {}), **given}  # obstore takes them in either place
    return {key.lower().removeprefix("aws_"): value for key, value in merged.items()}
