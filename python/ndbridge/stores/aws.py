"""Takes from boto3 what obstore does not read: profiles, SSO, and their region and endpoint."""

import os
import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from importlib.util import find_spec
from typing import Any

from ..errors import DeniedError, require

# How botocore says that it could not reach the service that renews credentials.
UNREACHABLE = re.compile(r"EndpointConnectionError|(Connect|Read)TimeoutError")
_OWN_CREDENTIALS = {
    "access_key_id",
    "secret_access_key",
    "credential_provider",
    "metadata_endpoint",
    "container_credentials_relative_uri",
    "container_credentials_full_uri",
    "web_identity_token_file",
}
_ENDPOINTS = {"endpoint", "endpoint_url", "endpoint_url_s3"}
_AMAZON = re.compile(r"https://s3[\w.-]*\.amazonaws\.com")
_TRUE = ("true", "1", "yes", "on", "y")


def completed(options: Mapping[str, Any]) -> dict[str, Any]:
    """Builds obstore's arguments: `options`, and boto3's choice for whatever they leave open."""
    arguments = dict(options)
    profile = arguments.pop("profile", None)
    pairs = {**(arguments.get("config") or {}), **arguments}.items()
    given = {name.lower().removeprefix("aws_"): v for name, v in pairs if v is not None}
    unsigned = str(given.get("skip_signature", os.getenv("AWS_SKIP_SIGNATURE"))).lower() in _TRUE
    has_credentials = unsigned or given.keys() & _OWN_CREDENTIALS
    arguments |= _environment_overrides(given)
    # boto3 does not know these two variables, and obstore does.
    has_region = given.keys() & {"region", "default_region"} or os.getenv("AWS_REGION")
    has_endpoint = given.keys() & _ENDPOINTS or os.getenv("AWS_ENDPOINT")
    if not profile and has_credentials and has_region and has_endpoint:
        return arguments
    if not (profile or find_spec("boto3") or (os.getenv("AWS_PROFILE") and not has_credentials)):
        return arguments
    session = require("boto3", "cloud").Session(profile_name=profile)
    if not has_region and session.region_name:
        arguments["region"] = session.region_name
    if not has_endpoint and not _AMAZON.fullmatch(endpoint := _s3_endpoint(session)):
        arguments["endpoint"] = endpoint
        if endpoint.startswith("http:"):
            client_options = arguments.get("client_options") or {}
            arguments["client_options"] = {"allow_http": True, **client_options}
    if not has_credentials:
        arguments["credential_provider"] = _Provider(session)
    return arguments


def with_fixed_keys(options: Mapping[str, Any]) -> dict[str, Any]:
    """Like `completed`, but with the current keys, for a library that can call no provider."""
    arguments = completed(options)
    if provider := arguments.pop("credential_provider", None):
        keys = provider()
        names = ("access_key_id", "secret_access_key", "token")
        arguments |= {name: keys[name] for name in names if keys.get(name)}
    return arguments


def _environment_overrides(given: Mapping[str, Any]) -> dict[str, Any]:
    """Gives arguments that keep two AWS variables from spoiling explicit options in obstore."""
    arguments: dict[str, Any] = {}
    endpoint = given.get("endpoint") or given.get("endpoint_url")
    if endpoint and os.getenv("AWS_ENDPOINT_URL_S3") and "endpoint_url_s3" not in given:
        arguments["aws_endpoint_url_s3"] = endpoint
    keys = {name: given.get(name) for name in ("access_key_id", "secret_access_key")}
    has_token = given.keys() & {"token", "session_token", "credential_provider"}
    is_foreign = keys["access_key_id"] != os.getenv("AWS_ACCESS_KEY_ID")
    if all(keys.values()) and is_foreign and not has_token and os.getenv("AWS_SESSION_TOKEN"):
        arguments["credential_provider"] = lambda: keys | {"expires_at": None}
    return arguments


def _s3_endpoint(session: Any) -> str:
    unsigned = require("botocore.config").Config(signature_version=require("botocore").UNSIGNED)
    return str(session.client("s3", config=unsigned).meta.endpoint_url)


class _Provider:
    """Gives obstore boto3's current credentials.

    obstore's own provider needs Python 3.11, and keeps them for half an hour, expired or not.
    """

    refresh_threshold = timedelta(0)

    def __init__(self, session: Any) -> None:
        self._credentials = session.get_credentials()
        if self._credentials is None:
            raise DeniedError(
                "found no AWS credentials; log in, or give storage_options a profile, keys, "
                'or {"skip_signature": True} for a public bucket'
            )

    def __call__(self) -> dict[str, Any]:
        current = self._credentials.get_frozen_credentials()  # renews them when they are due
        return {
            "access_key_id": current.access_key,
            "secret_access_key": current.secret_key,
            "token": current.token,
            "expires_at": datetime.now(timezone.utc) + timedelta(seconds=1),
        }
