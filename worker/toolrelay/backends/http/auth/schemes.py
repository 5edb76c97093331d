"""The list of sign-in schemes."""

from toolrelay.backends.http.auth.basic import BasicAuth
from toolrelay.backends.http.auth.connection import ConnectionAuth
from toolrelay.backends.http.auth.flow import Schemes
from toolrelay.backends.http.auth.hmac import HmacAuth
from toolrelay.backends.http.auth.jwt import JwtAuth
from toolrelay.backends.http.auth.login import Login
from toolrelay.backends.http.auth.oauth2 import OAuth2
from toolrelay.backends.http.auth.sigv4 import SigV4

SCHEMES = Schemes(BasicAuth, OAuth2, JwtAuth, Login, HmacAuth, SigV4, ConnectionAuth)
