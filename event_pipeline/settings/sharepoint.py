"""The `sharepoint` section of the settings."""

from pydantic import Field, SecretStr

from event_pipeline.frozen import Frozen
from event_pipeline.settings.drive import Endpoint, RetrySeconds


class SharePointSettings(Frozen):
    tenant_id: str = Field(pattern=r"^[\w.-]+$")
    client_id: str = Field(min_length=1)
    client_secret: SecretStr = Field(min_length=1)
    retry_seconds: RetrySeconds = 25
    endpoint: Endpoint = "https://graph.microsoft.com/v1.0"
    login_endpoint: Endpoint = "https://login.microsoftonline.com"
