"""The one rule for what looks like a credential, by its name and by its form."""

import re
from functools import lru_cache

from toolrelay.core.text import words

# The patterns for names read them in snake case.
_CREDENTIAL_WORD = re.compile(
    r"""auth(?!or(?!i[sz]ation)) | token(?!i[sz]) | secret(?!ar) | passw | credential | cookie | session | signature
    | jwt | (?<!mon)(?<!don)(?<!tur)(?<!hoc)(?<!joc)(?<!whis)(?<!hot)key\d*(?:_|$) | (?:api|access|private)_?keys
    | (?:^|_) (?:passphrase|passcode|pwd|pw|t?otp|appid|csrf|xsrf|bearer|hmac) (?:_|$)
    | (?:^|_) (?:pat|creds?|sas|dsn|access_code) $
    | (?:^|_) (?:pass|pin|sig) (?:_(?:code|phrase|word))? \d*$ | ^(?:x_|connect_)?sid$ | sessid""",
    re.VERBOSE,
)
# Only the word next to it makes a token or a key data: a page token is, and a page access token is not.
_DATA = re.compile(
    r"""(?:^|_) (?:
        (?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|lock|idempotency|max|min)
            _?(?:token|key)
        | (?:primary|foreign|unique|composite|partition|sort|range|row|column|field|index|start|end|object|file|s3|cache
            |lookup|routing|dedupe?|deduplication|group|public|issue|project|space|parent|tag|label|meta|metadata
            |property|attribute|flag|translation|web_?socket) _?key
        | (?:email|mail|function|method)_signature | (?:on|off|checkout|verification)_session | boarding_pass
    ) (?=_|$)""",
    re.VERBOSE,
)
_ABOUT_A_CREDENTIAL = re.compile(
    r"""^(?:is|has|use|include|requires?|enable|allow|num)_
    | _(?:type|url|uri|endpoint|name|label|title|description|message|method|mode|format|version|algorithm|scheme
        |provider|status|enabled|required|policy|consent|domain|path|prefix|scopes?|count|length|size|limit|budget|usage
        |ttl|timeout|duration|lifetime|age|ms|secs|seconds|minutes|hours|days
        |at|date|time|expiry|expires|expires_in|expiration)$
    | (?:auth0?|session)_(?:user|tenant|org|account|email)(?:_id)?$ | auth0_id$ | token_(?:symbol|address)$
    | (?<!api)(?<!access)(?<!auth)(?<!refresh)_tokens$
    | (?:(?<!api_)(?<!access_)(?<![a-z])key|token|credential|signature)_ids?$""",
    re.VERBOSE,
)
_KNOWN_FORM = re.compile(
    r"""(?<![A-Za-z0-9]) (?: (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8}                  # a JSON Web Token
        | (?:[sr]k|whsec|gh[opsur]|github_pat|glpat|xox[a-z]|xapp|shp(?:at|ca|pa|ss)|hf|ntn|secret|key|pat
            |npm|lin_(?:api|oauth)|do[por]_v1|sq0(?:atp|csp)|figd) [_-]
            (?=[\w-]{0,99}\d) [\w-]{12,}
        | (?:Bearer|Basic|SSWS|Api-?Key)\ (?![A-Z]?[a-z]+\b)[\w+/=.-]{8}
        | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | SG\.[\w.-]{30,}
        | (?<![\w+/-]) (?: EAA[A-Za-z0-9]{60,} | 1//0[\w-]{40,} ) )""",
    re.VERBOSE,
)
_BY_SURROUNDINGS = (
    re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----([\w\s+/=\\:,]*+)"),
    re.compile(r"://[^/\s:@]*+:([^/\s@]++)@"),
    re.compile(r"(?<!\d)(\d{6,}+:[\w-]{30,})"),  # a Telegram bot's
)
_LABELLED = re.compile(r"""(?<![\w$-])([\w-]++)\\?["']?\s*+[=:]\s*+\\?["']?[^\s&$"'{]""")
_LONG_WORD = re.compile(r"[\w+=-]{16,}")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


@lru_cache(maxsize=1024)
def is_credential_name(name: str) -> bool:
    """Whether a header, query key, field or parameter of this name holds a credential.

    Any key or token does, unless it is known to be data (`pageToken`, `primaryKey`) or the name is only about one
    (`token_type`, `cookie_ttl_seconds`).
    """
    spelled = "_".join(words(name))
    return bool(_CREDENTIAL_WORD.search(_DATA.sub("", spelled))) and not _ABOUT_A_CREDENTIAL.search(spelled)


def is_password_name(name: str) -> bool:
    """Whether it names the kind of credential that may be an ordinary word."""
    return is_credential_name(name) and re.search(r"(?i)pass|pwd|secret", name) is not None


def looks_like_credential(value: str) -> bool:
    """Whether the text holds a key of a well-known form, a URL with a password, or something like `token=…`."""
    labels = (match[1] for match in _LABELLED.finditer(value))
    return bool(_KNOWN_FORM.search(value) or embedded_credentials(value)) or any(map(is_credential_name, labels))


def embedded_credentials(text: str) -> list[str]:
    """Those that the text round them gives away, such as a URL's password or the lines of a private key."""
    return [found.strip() for form in _BY_SURROUNDINGS for found in form.findall(text)]


def is_opaque(value: str) -> bool:
    """Whether the text holds a random word, which may be an id or a key: only the API knows."""
    is_mixed = (all(re.search(kind, word) for kind in (r"\d", "[a-z]", "[A-Z]")) for word in _LONG_WORD.findall(value))
    return any(is_mixed) or any(not run.isalpha() or sum(map(str.isupper, run)) > 5 for run in _LONG_RUN.findall(value))
