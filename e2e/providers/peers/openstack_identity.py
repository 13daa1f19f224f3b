"""Keystone on SQLite, for callers with a client certificate. Usage: openstack_identity.py PASSWORD"""

import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import https
from cryptography.fernet import Fernet

password = sys.argv.pop()
here = Path.cwd()
(here / "keys").mkdir(mode=0o700)
(here / "keys/0").write_bytes(Fernet.generate_key())
# Keystone leaves some reads open until the garbage collector ends them, on whichever thread it runs.
# With a write-ahead log, they block no write.
with closing(sqlite3.connect(here / "keystone.db")) as database:
    database.execute("PRAGMA journal_mode = WAL")
(here / "keystone.conf").write_text(f"""
[database]
connection = sqlite:///{here}/keystone.db?check_same_thread=false
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = {here}/keys
[fernet_receipts]
key_repository = {here}/keys
[credential]
key_repository = {here}/keys
""")
os.environ["OS_KEYSTONE_CONFIG_DIR"] = str(here)

from keystone.common import provider_api, sql
from keystone.server import wsgi

application = wsgi.initialize_public_application()
# As on MySQL.
sql.ModelBase.metadata.tables["local_user"].c.name.type.collation = "NOCASE"
with sql.session_for_write() as session:
    sql.ModelBase.metadata.create_all(session.get_bind())
apis = provider_api.ProviderAPIs
root = "<<keystone.domain.root>>"
apis.resource_api.driver.create_project(
    root, {"id": root, "name": root, "domain_id": root, "is_domain": True, "enabled": False}
)
for domain in ["staff", "guests"]:
    apis.resource_api.create_domain(domain, {"id": domain, "name": domain.title(), "enabled": True})
second_factor = {"multi_factor_auth_enabled": True, "multi_factor_auth_rules": [["password", "token"]]}
for domain, name, fields in [
    ("staff", "kim", {}),
    ("guests", "kim", {"password": f"guest-{password}"}),
    ("staff", "disabled", {"enabled": False}),
    ("staff", "careful", {"options": second_factor}),
]:
    user = apis.identity_api.create_user(
        {"name": name, "domain_id": domain, "password": password, "enabled": True, **fields}
    )
    print(f"{domain}/{name} has the ID {user['id']} here")
turn = threading.Lock()


def one_at_a_time(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    """SQLite fails one of two logins that overlap."""
    with turn:
        return list(application(environ, start_response))


https.serve(one_at_a_time, client_authority="ca.crt")
