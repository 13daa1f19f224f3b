#!/bin/sh
# Tries a binary for macOS or Windows, with no cluster. The arguments are the command that runs it.
set -eu

# Takes the exit code and the text to expect, and then the command.
expect() {
  code=$1 text=$2
  shift 2
  status=0
  printed=$("$@" 2>&1) || status=$?
  case "$status $printed" in
    "$code "*"$text"*) ;;
    *) echo "try-binary.sh: '$*' exited with $status and printed: $printed" >&2 && exit 1 ;;
  esac
}

expect 0 'portcullis ' "$@" --version
expect 0 'kind: Deployment' "$@" install --dry-run --attach impersonate --image example:1
echo 'AuthenticationError: identity.user.uid (1) and user.uid (2) do not match for identity ldap:alice' |
  expect 1 identity-mapping "$@" doctor - --output json
expect 1 'log in again' "$@" credential --server https://a.invalid --issuer https://a.invalid --user nobody
expect 1 'runs only on Linux' "$@" up --dir cluster
expect 1 'runs only on Linux' "$@" local stop etcd
expect 1 'runs only on Linux' "$@" serve
expect 1 'runs only on Linux' "$@" operator
expect 1 'runs only on Linux' "$@" hosted operator -n clusters
