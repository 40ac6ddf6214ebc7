"""Find secrets that need no name: by their shape, or by their place in a URL, a header or a command."""

from __future__ import annotations

from collections.abc import Iterator

from hardwon.text.patterns import regex
from hardwon.text.secrets.names import Span, is_placeholder

# fmt: off
_KEY_CUES = (
    "sk-", "k_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "xox", "xapp-", "akia",
    "asia", "aiza", "ya29.", "hf_", "xai-", "npm_", "pypi-", "sg.", "eyj", "gocspx-", "dop_v1_", "shpat_",
    "hvs.", "age-secret-key-",
)
_PASSWORDS = (
    "kennwort", "passwort für", "mot de passe", "contraseña", "senha", "пароль", "密码", "密碼", "パスワード",
    "비밀번호",
)
# fmt: on
_ARGUMENT = r"""(?P<quote>["'])?(?![-$])(?P<secret>(?(quote)(?>(?!(?P=quote)).){1,256}+|[^\s"']{3,}+))"""
_OPTIONS = r" (?:(?:[^\n|;&]|(?<=\\)\n){0,200}? )?"
_FLAGS = r"(?: -\w{1,8}+(?: \d{1,4}\b)?){0,6}"
_WORD = r"""(?:"[^"\n]{1,200}+"|'[^'\n]{1,200}+'|[^\s"'|;&<>-][^\s|;&]{0,200}+) +"""
# What stands between a program and its password.
_PROGRAMS = {
    ("mysql", "mariadb"): rf"[\w-]{{0,8}}{_OPTIONS}-p",
    ("mysqladmin",): rf"{_OPTIONS}password ",
    ("7z", "7za", "7zz", "7z.exe", "rar", "unrar"): rf" [a-z]{_OPTIONS}-h?p",
    ("sshpass",): " -p ?",
    ("docker login", "podman login", "az login", "oc login", "registry login", "cf login", "twine upload"): (
        rf"{_OPTIONS}-p ?"
    ),
    ("mongo",): rf"(?:sh|dump|restore|import|export){_OPTIONS}-p ?",
    ("redis-cli", "valkey-cli"): rf"{_OPTIONS}(?:-a|--pass|AUTH(?: \w+(?= [^\s|;&>-]))?) ",
    ("sqlcmd", "bcp", "zip", "unzip", "ipmitool", "mosquitto_pub", "mosquitto_sub"): rf"{_OPTIONS}-P ?",
    ("ldap",): rf"[a-z]{{3,6}}{_OPTIONS}-w ?",
    ("openssl",): rf" (?:enc|aes|des)[\w-]{{0,12}}{_OPTIONS}-k ",
    ("cqlsh", "cypher-shell"): rf"{_OPTIONS}-p ",
    ("pulumi config set",): rf" (?:{_WORD})?--secret (?:{_WORD}(?![-|&;>]))?",
    ("ssh-keygen",): rf"{_OPTIONS}-N ",
    ("keytool", "jarsigner"): rf"{_OPTIONS}-(?:src|dest)?(?:store|key)pass ",
    ("http", "https", "xh"): r" (?:[^\s|;&]{1,200}+ ){0,4}?(?:-a|--auth)[ =][\"']?[^\s:]{1,100}:",
    ("smbclient", "rpcclient"): rf"{_OPTIONS}(?:-U|--user)[ =]?[\"']?[^\s%]{{1,100}}%",
    ("net user", "NET USER"): rf" {_WORD}(?![/*>]|\d>|[a-z]+ [a-z])",
    ("net use",): rf"{_OPTIONS}/user:\S{{1,100}} (?![/*>])",
    ("rabbitmqctl",): rf"{_OPTIONS}(?:add_user|change_password|authenticate_user) {_WORD}",
    # With -n it takes no file.
    ("htpasswd",): rf"(?={_FLAGS}? -\w*b)(?:(?={_FLAGS}? -\w*n){_FLAGS}+ |{_FLAGS}+ {_WORD}){_WORD}",
}
# Each rule is (a cheap test for whether it can match, the pattern). Its group `secret` is what goes.
_SOURCES = [
    (
        ("private key",),
        # The body stops at the next dashes, so a block that was cut off before its end line goes too.
        r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?>[^-]|-(?!----)|-(?=-----END)){0,65536}+-----END [A-Z0-9 ]{0,40}-----"
        r"|(?>(?>\s|\\[nr])*+(?:\d{1,6}[\t→:])?[\w+/=]{16,}+)*+))",
    ),
    (("://",), r"://[^\s:/\"']{0,256}+:(?!\d+[/?#\"',])(?P<secret>[^\s/\"]{1,256})@"),
    # A password with a slash, which is neither a port and a path nor git's "host:path@branch".
    (
        ("://",),
        r"://(?!git@|\[)[^\s:/\"']{0,256}+:(?!\d{2,5}\b|[$<{]|[A-Za-z]*[Pp](?:ort|ORT)\b)"
        r"(?P<secret>[^\s/@\"'`]{0,128}+/[^\s@\"'`]{0,128}+)@\w",
    ),
    (("://",), r"://(?=[A-Za-z]{0,64}\d)(?P<secret>[A-Za-z0-9]{20,256}+)(?::[\w-]{0,16})?@"),
    (("@tcp(", "@unix("), r"(?<![\w.-])[\w.-]{1,64}+:(?!//)(?P<secret>[^\s\"]{1,256}?)@(?:tcp|unix)\("),
    (
        (":3306/", ":5432/", ":1433/", ":1521/", ":6379/", ":27017/"),  # a database's address with no scheme
        r"(?<![\w.:/-])[\w.-]{1,64}+:(?![/$])(?P<secret>[^\s\"'@]{3,128}+)@[\w.-]{1,200}+:\d{4,5}/",
    ),
    (
        ("jdbc:oracle", "sqlplus"),
        r"(?:jdbc:oracle:\w{1,8}:|sqlplus (?:-\w+ )?)\w{1,64}/(?P<secret>[^\s@]{1,256})",
    ),
    (("sig=", "signature="), r"(?i)[?&;](?:sig|(?:x-amz-|x-goog-)?signature)=(?P<secret>[\w%+/=-]{16,})"),
    (
        ("authorization", "bearer"),
        r"(?i)(?:authorization\\?[\"']?\]?\s?[:=,]\s?\\?[\"']?(?:bearer |basic |token |apikey |(?=[\w-]{20}))"
        r"|\bbearer (?=[\w.~+/-]{16}))(?P<secret>[\w.~+/=-]{6,})",
    ),
    (("cookie",), r"(?i)\bcookie[\"']?: ?[\"']?(?P<secret>[\w.-]{1,100}=[^\r\n\"']{8,})"),
    (
        ("curl",),
        rf"\bcurl{_OPTIONS}(?:-u|--user|--proxy-user)[ =]?[\"']?[^\s:]{{1,100}}:(?P<secret>[^\s\"']+)",
    ),
    *(
        (
            tuple(name.lower() + " " * between.startswith(" ") for name in names),
            rf"\b(?:{'|'.join(names)}){between}{_ARGUMENT}",
        )
        for names, between in _PROGRAMS.items()
    ),
    (
        ("identified", "set password"),
        r"(?i)\b(?:identified (?:with \w{1,40} )?by (?:password )?|set password for \S{1,100} ?= ?"
        r"(?:password\()?)(?=[\"']|\w*\d)" + _ARGUMENT,
    ),
    (("securestring",), r"(?i)\bConvertTo-SecureString (?:-String )?(?=[\"'])" + _ARGUMENT),
    (
        ("s the passw", "s your passw", "s my passw"),
        r"(?<![^\s\"'`])(?=[^\s\d]{0,64}+\d)(?P<secret>[^\s\"'`]{6,128}+)[\"'`]?"
        r" [ai]s (?:the|your|my) password\b(?! (?:hash|field|policy|manager))",
    ),
    (
        ("hardwon_api_keys",),
        r"HARDWON_API_KEYS[\"']?(?:=|: )[\"']?(?P<secret>http[^\n\"'=]{4,200}=(?>, |[^\s\"'])++)",
    ),
    (
        _PASSWORDS,  # with a digit or a sign, since words in those languages cannot be told from prose
        rf"(?i)(?:{'|'.join(_PASSWORDS)})"
        r"(?:(?: (?:от|для|pour|para|für|d[aeou]l?)(?: [^\s,;]{1,30}){1,3}?)?\s?[:：=]"
        r"|(?: [^\s,;]{1,30}){0,5}? (?:c['’])?(?:est|es|é|ist|lautet)\b|[是为為は는])[:：]?[ \xa0]*"
        r"[\"'`“«「]?(?=[!-~]{0,64}?[\d@#%&*])(?P<secret>(?![\w.]+\(\))[!#-&(-_a-~]{5,127}(?![\"'`().,;])[!-~])",
    ),
    (
        ("--password-stdin",),
        r"\becho (?:-n )?[\"']?(?![$])(?P<secret>[^\s\"']{3,256}+)[\"']? ?\|[^\n|]{1,200}?--password-stdin",
    ),
    (("chpasswd",), r"\becho [\"']?[\w.-]{1,64}:(?P<secret>[^\s\"']{1,256}+)[\"']? ?\| ?(?:sudo )?chpasswd"),
    (("pass:",), r" -pass(?:in|out|word)? ([\"'])?pass:(?P<secret>(?(1)[^\n\"']+|[^\s\"']+))"),
    ((":5432:",), r"(?<![^\s→])[\w.*-]{1,200}+:5432:[\w*-]{1,64}:[\w*-]{1,64}:(?P<secret>\S+)"),  # .pgpass
    (('"auth"',), r'"auth": ?"(?![A-Z]?[a-z_/]+")(?P<secret>[\w+/]{12,}={0,2})"'),
    (
        ("auth", ".login(", "getconnection(", "credential"),  # a user, and then a password
        r"(?:(?:\bauth ?= ?|Auth|Credentials?|\.login)\(|getConnection\([^\s,]{1,200}, ?)"
        r"(?:\w+|[\"'][^\"'\n]{1,100}[\"']), ?(?=[\"'])" + _ARGUMENT,
    ),
    # What is typed into a form: getByLabel("Password").fill("..."), and fill("#password", "...").
    (("fill(", "keys("), r"(?i)passw(?:or)?d[^\n()]{0,60}\)\.(?:fill|send_?keys)\((?=[\"'])" + _ARGUMENT),
    (
        ("passw",),
        r"(?i)\b(?:fill|type)\((?:\w+=)?([\"'])(?:(?!\1)[^\n]){0,100}?passw(?:or)?d(?>(?!\1)[^\n]){0,100}+\1,"
        r" ?(?:\w+=)?([\"'])(?P<secret>(?>(?!\2)[^\n]){1,256}+)\2",
    ),
    (
        _KEY_CUES,
        # A key starts a word, or follows an escaped line break or a colour code.
        r"(?=[AGSa-y])(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=\[\dm)|(?<=[\[;]\d\dm))(?P<secret>"
        r"sk-(?=[\w-]{0,80}[\dA-Z])[\w-]{16,}|sk-[a-z]{24,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}"
        r"|gh[pousr]_\w{20,}|(?:github|dckr)_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|hf_[A-Za-z0-9]{28,}|gsk_\w{20,}"
        r"|xai-[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}"
        r"|(?:GOCSPX-|dop_v1_|shpat_|hvs\.|AGE-SECRET-KEY-)[\w-]{24,}|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
        r")",
    ),
    (
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,})",
    ),
]
_RULES = [(cues, regex(source)) for cues, source in _SOURCES]
CUES = frozenset(cue for cues, _ in _SOURCES for cue in cues)

# In fours, as American Express and Diners print theirs, or in one run. It is no part of a longer number.
CARD = regex(
    r"[2-6](?:(?<![\w.+/-].)|(?<=\\[nrt].))(?<!\d{4} .)\d{3}"
    r"(?:([ \xa0-])\d{4}\1\d{4}\1\d{4}|([ \xa0-])\d{6}\2\d{4,5}|\d{10,12})(?![\w]|[.-]\d)"
)
# Visa, Mastercard, Discover, JCB and UnionPay have 16 digits; American Express has 15, and Diners 14.
_ISSUED = regex(
    r"(?=.{16}$)(?:4|5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|6011|64[4-9]|6[25]|35)"
    r"|(?=.{15}$)3[47]|(?=.{14}$)3(?:0[0-5]|[689])"
)
_AN_ID = regex(r"(?:(?<![A-Za-z])(?i:id|seed|inode|size|bytes|offset)|[a-z]Id)s?[\"'\\ :=#\[]{0,6}$")


def by_shape(text: str, lowered: str) -> Iterator[Span]:
    for cues, pattern in _RULES:
        if any(cue in lowered for cue in cues):
            yield from (m.span("secret") for m in pattern.finditer(text) if not is_placeholder(m["secret"]))
    for match in CARD.finditer(text):
        if is_card(match[0], text[max(0, match.start() - 16) : match.start()]):
            yield match.span()


def is_card(number: str, before: str) -> bool:
    """One number in ten passes the Luhn check, so a run of digits that is called an id is left alone."""
    digits = "".join(filter(str.isdecimal, number))
    if not _ISSUED.match(digits) or (digits == number and _AN_ID.search(before)):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
