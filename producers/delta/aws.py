"""What AWS's own tools do for S3 and obstore doesn't: read a named profile, and find a bucket's region."""

from __future__ import annotations

import logging
import os
import urllib.request
from http.client import HTTPException
from importlib.util import find_spec
from typing import Any
from urllib.error import HTTPError

from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)

_ANY_REGION = "https://s3.amazonaws.com"


def complete(namespace: str, options: dict[str, str]) -> tuple[dict[str, str], Any]:
    """The options for obstore, and its credential provider or None. Blocks, and raises UsageError."""

    def given(*names: str) -> str:
        found = (options.get(n) or options.get(f"aws_{n}") or os.environ.get(f"AWS_{n.upper()}") for n in names)
        return next(filter(None, found), "")

    profile = "" if given("access_key_id") else given("profile")
    provider = _provider_of(profile) if profile else None
    config = {key: value for key, value in options.items() if key not in ("profile", "aws_profile")}
    if not given("region", "default_region"):
        elsewhere = given("endpoint", "endpoint_url", "endpoint_url_s3")
        region = None if elsewhere else _region_of(namespace.partition("://")[2])
        if region := region or (provider and provider.config.get("region")):
            config["region"] = region
    return config, provider


def _provider_of(profile: str) -> Any:
    if not find_spec("boto3"):  # an Airflow worker may have the variable for another purpose, and a role of its own
        log.warning("The AWS profile %s is not used: install boto3", profile)
        return None
    import boto3
    from botocore.exceptions import BotoCoreError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        return Boto3CredentialProvider(boto3.Session(profile_name=profile))
    except (BotoCoreError, ValueError) as error:
        raise UsageError(f"the AWS profile {profile} can't be used: {error}") from None


def _region_of(bucket: str) -> str | None:
    """S3 names it in a header, also when it redirects or refuses, so no credentials are needed."""
    try:
        response = urllib.request.urlopen(urllib.request.Request(f"{_ANY_REGION}/{bucket}", method="HEAD"), timeout=5)
    except HTTPError as refusal:
        response = refusal
    except (OSError, ValueError, HTTPException) as error:
        log.warning("The region of the bucket %s was not found (%s): set AWS_REGION", bucket, error)
        return None
    with response:
        return response.headers.get("x-amz-bucket-region") or None
