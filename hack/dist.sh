#!/usr/bin/env bash
# Builds a release archive for each platform, and checksums.txt. Run it through "make dist".
set -euo pipefail

dist=$1 version=$2 ldflags=$3
shift 3

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$dist"
cp LICENSE "$stage"
ln -s knockon "$stage/kubectl-knockon"

archives=()
for platform in "$@"; do
  archive=knockon_${version}_${platform/\//_}.tar.gz
  echo "$dist/$archive"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -ldflags "-s -w $ldflags" -o "$stage/knockon" .
  tar -czf "$dist/$archive" -C "$stage" knockon kubectl-knockon LICENSE
  archives+=("$archive")
done

cd "$dist"
if command -v sha256sum >/dev/null; then
  sha256sum "${archives[@]}"
else
  shasum -a 256 "${archives[@]}"
fi >checksums.txt
