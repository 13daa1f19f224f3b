"""Django OAuth Toolkit as an OpenID provider. Usage: django_issuer.py PASSWORD CLIENT_SECRET REDIRECT_URI"""

import secrets
import sys
from pathlib import Path
from typing import Any

import django
import https
from django.conf import settings

password, client_secret, redirect_uri = sys.argv[1:]
LOGIN_PAGE = """<form method="post">{% csrf_token %}
<input id="inputUsername" name="username" autofocus><input name="password" type="password"><button>Log in</button>
</form>"""

settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    USE_TZ=True,
    STATIC_URL="/static/",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "django.db"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [("django.template.loaders.locmem.Loader", {"login.html": LOGIN_PAGE})]},
        }
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": Path("signing.key").read_text(),
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
        "PKCE_REQUIRED": True,
        "SCOPES": {"openid": "", "profile": "", "email": ""},
    },
)
django.setup()

from django.contrib.auth.models import Group, User
from django.contrib.auth.views import LoginView
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import include, path
from oauth2_provider.models import Application
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauthlib.common import Request


class Validator(OAuth2Validator):
    def get_additional_claims(self, request: Request) -> dict[str, Any]:
        user = request.user
        groups = [group.name for group in user.groups.all()]
        return {"nickname": user.username, "name": user.get_full_name(), "email": user.email, "groups": groups}


urlpatterns = [
    path("accounts/login/", LoginView.as_view(template_name="login.html")),
    path("o/", include("oauth2_provider.urls")),
]

call_command("migrate", verbosity=0, skip_checks=True)
dana = User.objects.create_user("dana", "dana@example.com", password, first_name="Dana", last_name="Test")
dana.groups.set(Group.objects.create(name=name) for name in ["django-staff", "django-ops"])
for client, grant in [("browsers", "authorization-code"), ("passwords", "password")]:
    Application.objects.create(
        client_id=client,
        client_secret=client_secret,
        client_type="confidential",
        authorization_grant_type=grant,
        redirect_uris=redirect_uri,
        algorithm="RS256",
        skip_authorization=True,
    )
https.serve(get_wsgi_application())
