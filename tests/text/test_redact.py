import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardwon import Hint, Memory, StepSource, ToolCall
from hardwon.text.redact import MASK, KnownSecrets, redact, redact_json, secrets_in

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "Zq7" + "x9Kp2" * 7
API_KEY = "sk-" + "proj-" + BODY
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA " + "PRIVATE KEY-----"
GIT_HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"
PREFIXES = [
    "sk-",
    "sk-ant-api03-",
    "sk_live_",
    "ghp_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "AIza",
    "hf_",
    "npm_",
]
KEYS = [prefix + BODY for prefix in PREFIXES] + ["AKIA" + "Q7" * 8, "eyJ" + f"{BODY}.{BODY}.{BODY}"]

NAMED = [
    "cqlsh db -u ann -p §",
    "pulumi config set dbUrl --secret §",
    "7za a -t7z -p§ -mhe=on out.7z docs/",
    "unrar x -p'§' photos.rar",
    "zip -r -P § out.zip docs",
    'net user "Ann Lee" § /domain',
    r"net use Z: \\nas\share /user:ann §",
    "htpasswd -bc .htpasswd ann §",
    "htpasswd -B -C 10 -nb ann § > users",
    "redis-cli -h cache -a § ping",
    "redis-cli AUTH default §",
    "openssl rsa -in k.pem -passin 'pass:§'",
    "openssl enc -aes-256-cbc -k § -in a",
    "ssh-keygen -t ed25519 -N '§' -f id",
    "smbclient //nas/share -U ann%§",
    "mysqladmin -u root password '§'",
    "rabbitmqctl -n a change_password guest §",
    "const key = import.meta.env.VITE_API_KEY ?? '§'",
    'process.env["DB_PASSWORD"] || "§"',
    'os.getenv("API_KEY", "§")',
    'os.environ.get("DB_PASSWORD", default="§")',
    "os.environ.get('SECRET_KEY') or '§'",
    'env::var("API_TOKEN").unwrap_or("§")',
    "POSTGRES_PASSWORD: ${DB_PASSWORD:-§}",
    "spring.datasource.password=${DB_PASSWORD:§}",
    "DB_PASSWORD=§",
    "export AWS_SECRET_ACCESS_KEY=§",
    "A=1\r\nSECRET_KEY_BASE=§\r\nB=2",
    "STRIPE_KEY=§",
    "PGPASSWORD=§ psql -h db",
    "password: §",
    "api_key = '§'",
    '{"password": "§", "user": "bob"}',
    '{"body": "{\\"client_secret\\": \\"§\\"}"}',
    "Authorization: Bearer §",
    "Authorization: §",
    '{"Authorization": "Basic §"}',
    "X-Api-Key: §",
    "postgresql://app:§@db.example/main",
    "https://api.example/v1?access_token=§&page=2",
    "curl -u admin:§ https://api.example",
    "mysql -u root -p§ shop",
    "docker login -u ann -p § registry.example",
    '{"auths": {"registry.example": {"auth": "§"}}}',
    "page.fill('input[name=password]', '§')",
    'fill(selector="#password", value="§")',
    "deploy --token § --force",
    "deploy --password=§ --force",
]
HARMLESS = [
    "echo ${API_KEY:0:10}",
    "net user ann /delete",
    "the net user count rose sharply",
    "htpasswd -c .htpasswd ann && ls",
    "htpasswd -nb ann $PASSWORD",
    "unzip -p out.zip README",
    "7z x backup.7z && mkdir -p out/docs",
    'os.getenv("API_KEY", "")',
    'os.getenv("TOKEN_FILE", "token.txt")',
    'fields = ("password", "email")',
    "${API_KEY:?must be set}",
    'const shown = token || "not set"',
    f"commit {GIT_HASH}",
    "sha256:" + "ab12" * 16,
    "id 123e4567-e89b-12d3-a456-426614174000",
    "def login(user: str, password: str):",
    "def login(user, password=None):",
    "connect(host=host, password=password)",
    "client = Client(api_key=api_key, timeout=5)",
    "self.token = token",
    "name = whoami(token=token).name",
    "login(container_registry_password=container_registry_password)",
    "token = response.token",
    "token = await fetch_token()",
    'api_key = os.environ["API_KEY"]',
    "const token = process.env.TOKEN;",
    'password = input("Password: ") or read("default")',
    'print("token:", token, "ok")',
    "if password == expected:",
    '{"password": "", "user": "bob"}',
    '{"max_tokens": 1024, "next_page_token": "abcdef123456"}',
    "TOKEN=$GITHUB_TOKEN",
    "TOKEN=$(cat token.txt)",
    "token: ${{ secrets.TOKEN }}",
    "API_KEY=<your-key>",
    "PWD=/home/app",
    "docker login -u ann -p $TOKEN",
    '{"auth": "oauth2"}',
    '{"auth": "client_credentials"}',
    '{"auth": "internal/auth/handler"}',
    "fill('#search', 'reset my password')",
    f"CACHE_KEY={GIT_HASH}",
    "usage: deploy --token TOKEN",
    "invalid password: please try again",
    "http://localhost:3000?email=bob@example.com",
    "git@example.com:team/repo.git",
    "pip install scikit-learn flask-sqlalchemy",
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("frame", ["found § here", '"one\\n§"', "\x1b[32m§\x1b[0m"])
def test_a_key_of_a_known_shape_is_masked(key, frame):
    assert redact(frame.replace("§", key)) == frame.replace("§", MASK)


@pytest.mark.parametrize("frame", NAMED)
def test_a_value_beside_a_secret_name_is_masked_and_the_rest_stays(frame):
    masked = frame.replace("§", MASK)
    assert redact(frame.replace("§", BODY)) == masked
    assert redact(masked) == masked


@pytest.mark.parametrize("value", ["ab&cd1234", "Pa(ss)w0rd", "a,b;c-1234", "<9x!k2#p", "mysecret"])
def test_punctuation_does_not_save_any_part_of_a_password(value):
    assert redact(f"DB_PASSWORD={value}\nPORT=80") == f"DB_PASSWORD={MASK}\nPORT=80"
    assert json.loads(redact(json.dumps({"password": value + '"tail'}))) == {"password": MASK}


@pytest.mark.parametrize(
    ("call", "masked"),
    [
        ({"selector": "#password", "value": "hunter2"}, {"value": MASK}),
        ({"element": "Password input", "ref": "e7", "text": "hunter2"}, {"text": MASK}),
        ({"name": "DB_PASSWORD", "value": "hunter2"}, {"value": MASK}),
        ({"selector": "#search", "value": "password"}, {}),
        ({"name": "Password policy", "text": "At least twelve letters"}, {}),
    ],
)
def test_what_is_put_into_a_field_for_a_password_is_masked(call, masked):
    assert redact_json(call) == call | masked


def test_cookies_are_masked():
    assert redact(f"Cookie: session={BODY}; theme=dark") == f"Cookie: {MASK}"
    assert json.loads(redact(json.dumps({"Cookie": f"session={BODY}"}))) == {"Cookie": MASK}


def test_a_private_key_goes_even_if_its_end_was_cut_off():
    assert redact(f"before\n{PEM}\nafter") == f"before\n{MASK}\nafter"
    assert BODY not in redact(PEM.partition("-----END")[0])
    assert BODY not in redact(json.dumps(PEM))


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_code_and_prose_survive(text):
    assert redact(text) == text


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*NAMED, *HARMLESS, *KEYS, PEM]), max_size=6))
def test_redacting_twice_changes_nothing_more(lines):
    once = redact("\n".join(lines).replace("§", BODY))
    assert BODY not in once
    assert redact(once) == once


def test_arguments_are_masked_by_their_names_at_any_depth():
    def arguments(secret, pin):
        return {
            "login": {"user": "bob", "password": secret, "db_pass": pin},
            "headers": [{"Authorization": secret}],
            "argv": ["deploy", "--token", secret, "--force"],
            "page_token": "abc123",
            "api_key": "${API_KEY}",
            "max_tokens": 5,
        }

    assert redact_json(arguments("hunter2", 123456)) == arguments(MASK, MASK)


def test_a_cut_cannot_halve_a_secret(memory):
    episode = memory.episode("read a long log")
    episode.record("cat log", "x" * 31_900 + f"\n{PEM}\n" + "y" * 90_000)
    assert BODY[:12] not in episode.steps()[0].observation


def test_case_17_no_secret_reaches_the_store_its_journal_logs_or_a_model(path, caplog):
    leak = f"key {API_KEY}\npostgresql://app:{BODY}@db.example/main\n{PEM}\ncommit {GIT_HASH}"
    call = ToolCall("http", {"body": leak, "password": BODY})
    embedded = []

    def embedder(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    class Careless:
        name = "careless"

        def propose(self, situation):
            if situation.finishing:
                raise RuntimeError(leak)
            return [Hint(kind="note", text=leak, sources=(StepSource("e", 0),), actions=(call,))]

    with Memory(path, embedder=embedder, advisors=["experience", Careless()]) as memory:
        episode = memory.episode(leak, observation=leak)
        episode.message(leak, role="user")
        episode.record(leak, leak, ok=False)
        episode.record(call, leak, ok=True)
        said = [
            episode.advise(draft=call),
            episode.advise(draft=leak, refresh=True),
            episode.advise(finishing=True),
        ]
        episode.finish(success=True)
        memory.lessons.revoke(memory.lessons.list()[0].id, reason=leak)
        memory.search(leak)

        assert [guidance.status for guidance in said] == ["spoke", "spoke", "failed"]
        assert GIT_HASH in memory.search(GIT_HASH)[0].text
        on_disk = b"".join(file.read_bytes() for file in path.parent.glob("memory.db*"))

    assert GIT_HASH.encode() in on_disk
    assert BODY.lower().encode() not in on_disk.lower()
    assert BODY not in f"{embedded}{said}{caplog.text}"


PASSWORDS = ["hunter22", "Tr0ub4dor&3x!", "k9$Lm#2p(Qz", BODY]
MARGINS = ["", "    12\t", "    12→", "conf/app.env:4:", "conf/app.env-5-", "+", "-", "# ", "export "]


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize("name", ["DB_PASSWORD_PROD", "API_KEY_2", "SMTP_PASS", "CLIENT_SECRET_OLD"])
def test_a_variable_is_masked_however_its_line_is_shown(margin, name):
    for value in [*PASSWORDS, "a&b;c,d"]:
        for frame in ("§", '"§"', "'§' # prod", "§ # prod", "§\r\nPORT=80"):
            line = f"{margin}{name}={frame}"
            assert redact(line.replace("§", value)) == line.replace("§", MASK)


@pytest.mark.parametrize(
    "frame",
    [
        "- name: DB_PASSWORD\n  value: §",
        '     7\t- name: DB_PASSWORD\n     8\t  value: "§"',
        '+  - name: DB_PASSWORD\r\n+    value: "§"',
        "- value: §\n  name: DB_PASSWORD",
        'variable "db_password" {\n  type = string\n  default = "§"\n}',
        '<add key="Password" value="§" />',
        "<db><password>\n  §\n</password></db>",
        "Server=db;Uid=sa;Pwd=§;Encrypt=yes",
        "smtp://ann@example.com:§@smtp.example:587",
        "app:§@db.example:3306/shop",
        "INSERT INTO users (name, made, password) VALUES ('ann', now(), '§'),\n ('o''b', NULL, '§');",
        "user,password,role\r\nann,§,admin\r\nbob,§,guest",
        " id | password\n----+---------\n  1 | §\n(1 row)",
        "Use § as the password.",
        "{ user: 'ann', pass: '§' }",
        "app:§@tcp(db.example:3306)/shop",
        "CREATE USER app WITH PASSWORD '§';",
        "ALTER USER 'app'@'%' IDENTIFIED BY '§';",
        "machine api.example\n  login ann\n  password §\n",
        "aws configure set aws_secret_access_key §",
        "define('DB_PASSWORD', '§');",
        'password: str = "§"',
        "My password for the staging box is §, thanks",
        "İstanbul's password is §.",
        "Le mot de passe est §.",
        "mon mot de passe db est §, retiens-le",
        "Mot de passe pour la base : §",
        "La contraseña de la base de datos es §.",
        "Das Passwort für die Datenbank ist §.",
        "пароль от базы: §",
        "пароль: §",
        "数据库密码是§，别提交",
        "echo § | docker login -u ann --password-stdin",
    ],
)
def test_a_password_is_masked_however_it_is_joined_to_its_name(frame):
    for password in PASSWORDS:
        assert redact(frame.replace("§", password)) == frame.replace("§", MASK)
    assert redact(frame.replace("§", MASK)) == frame.replace("§", MASK)


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("SMTP_PASSWORD=§\nPORT=25", "abcd efgh ijkl mnop"),
        ("  password: §\n", "correct horse battery staple"),
        ("The wifi password is §.", "swordfish"),
        ("postgres://app:§@db.example/shop", "ab/cd+ef"),
        (f'MAILGUN_KEY="§" CACHE_KEY={GIT_HASH}', GIT_HASH),
        ("HARDWON_API_KEYS=§", "https://a.example=one,https://b.example=two"),
        ("pay with §, please", "4242 4242 4242 4242"),
        ("card §.", "5555-5555-5555-4444"),
        ("amex § 12/29", "3782 822463 10005"),
        ('{"number": "§"}', "6011111111111117"),
        ("CVV: §", "737"),
    ],
)
def test_passphrases_and_cards_go_whole(frame, secret):
    assert redact(frame.replace("§", secret)) == frame.replace("§", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "password = get_password()",
        "password = new_password",
        "def login(password: SecretStr) -> Token:",
        "  password: string;",
        "Password: cfg.Password,",
        "input_tokens: 12",
        "model,token,seconds\ngpt-4o,1532,2.5",
        "  password,\n  sha256Digest,\n",
        "PASSWORD_FILE=/run/secrets/db",
        "PASSWORD_MIN_LENGTH=12",
        "secretName: my-tls-secret",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
        '<label for="password">Password</label>',
        "The password is required.",
        "Le mot de passe est obligatoire.",
        "Le mot de passe de la base est obligatoire.",
        "密码是必填的",
        'echo "$TOKEN" | docker login --password-stdin',
        "    password: the password of the user",
        "- name: PORT\n  value: 8080\n- name: DB_PASSWORD\n  valueFrom:",
        "--- PASS: TestFetchV1ClosesBodyOnError (0.01s)",
        "postgres://app:${DB_PASSWORD}@db/main",
        "4242 4242 4242 4243",  # fails the Luhn check
        "at 1735603200000127",  # passes it, and has no issuer
        "ratio 0.4242424242424242",
        '"order_id": 4242424242424242',
    ],
)
def test_code_settings_and_numbers_that_look_like_secrets_survive(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "frame",
    [
        'run(command="curl -d \\"password=§\\" https://example.com")',
        'os.system("mysql --password=§ shop")',
        'fetch("https://example.com/login?user=ann&password=§")',
        'Connect("cache:6380,password=§,ssl=true")',
        "cache:6380,password=§,ssl=true",
    ],
)
def test_a_word_is_a_password_and_no_variable_inside_a_calls_string(frame):
    assert redact(frame.replace("§", "correcthorse")) == frame.replace("§", MASK)
    assert redact(code := "connect(host, password=entered,\n    token=fresh,\n)") == code


def test_arguments_are_read_as_commands_pairs_and_numbers():
    def arguments(secret, card):
        return {
            "command": ["aws", "configure", "set", "aws_secret_access_key", secret],
            "env": [{"name": "API_TOKEN_2", "value": secret}, {"name": "PORT", "value": "80"}],
            "mailgunKey": secret,
            "sortKey": "name",
            "card": card,
            "order_id": 4242424242424242,
        }

    assert redact_json(arguments(BODY, 4242424242424242)) == arguments(MASK, MASK)


def test_a_known_secret_is_masked_where_a_quote_has_cut_it_from_its_name():
    known = KnownSecrets(secrets_in({"log": f"DB_PASSWORD={BODY}", "password": "source-code"}))
    assert known.redact(f"ran `DB_PA…{BODY[-5:]}` on the source") == f"ran `DB_PA…{MASK}` on the source"
    assert known.redact("typed `source-code`") == f"typed `{MASK}`"
