#!/bin/sh
# The steps of a release that follow `cargo xtask dist`. Each reads and writes the folder DIST.
set -eu

usage='usage: release.sh image VERSION DIST, or release.sh push VERSION DIST REPOSITORY'
architectures='x86_64 aarch64'

fail() {
  echo "release.sh: $1" >&2
  exit 1
}

# Prints the name that an architecture's files start with, once its archive has been checked.
checked_name() {
  name=portcullis-$version-$1-linux
  [ -f "$dist/$name.tar.gz" ] || fail "$dist has no $name.tar.gz; is $version the version in Cargo.toml?"
  (cd "$dist" && sha256sum --check --quiet "$name.tar.gz.sha256" >&2) || fail "$name.tar.gz is damaged"
  echo "$name"
}

# Builds this machine's image from the binary in its archive, tries it, and saves it.
image() {
  architecture=$(uname -m)
  name=$(checked_name "$architecture")
  tag=portcullis-release:$version-$architecture
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  tar --extract --file "$dist/$name.tar.gz" --directory "$work" "$name/portcullis"
  "$(dirname "$0")/../deploy/image.sh" "$work/$name/portcullis" "$tag"
  reported=$(docker run --rm --network none --read-only "$tag" --version)
  [ "$reported" = "portcullis $version" ] || fail "the image says that it is '$reported'"
  docker save --output "$dist/$name.image.tar" "$tag"
}

# Pushes the images under one tag. Then it writes their digest to image.txt, and all checksums to SHA256SUMS.
push() {
  repository=$(echo "$1" | tr '[:upper:]' '[:lower:]')
  # Nothing is pushed unless everything is there.
  for manifest in portcullis.yaml portcullis.rb; do
    [ -f "$dist/$manifest" ] || fail "$dist has no $manifest; run cargo xtask manifests"
  done
  for architecture in $architectures; do
    name=$(checked_name "$architecture")
    [ -f "$dist/$name.cdx.json" ] || fail "$dist has no $name.cdx.json"
    docker load --input "$dist/$name.image.tar"
  done
  set --
  for architecture in $architectures; do
    docker tag "portcullis-release:$version-$architecture" "$repository:$version-$architecture"
    docker push "$repository:$version-$architecture"
    set -- "$@" "$repository:$version-$architecture"
  done
  docker manifest create --amend "$repository:$version" "$@"
  printed=$(docker manifest push --purge "$repository:$version")
  digest=$(echo "$printed" | grep '^sha256:') || fail "docker printed no digest: $printed"
  echo "$repository:$version@$digest" > "$dist/image.txt"
  cd "$dist"
  sha256sum "portcullis-$version-"*.tar.gz "portcullis-$version-"*.cdx.json \
    portcullis.yaml portcullis.rb image.txt > SHA256SUMS
}

[ $# -ge 3 ] || fail "$usage"
version=$2 dist=$3
case "$1 $#" in
  'image 3') image ;;
  'push 4') push "$4" ;;
  *) fail "$usage" ;;
esac
