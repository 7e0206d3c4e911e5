# Tests the library itself when it changes. No deploy waits for this, and if you only write tools
# you can delete it.
name: Library

on:
  push:
    paths: ["src/**", "test/**", "!test/tools/**", "package-lock.json"]
  pull_request:
    paths: ["src/**", "test/**", "!test/tools/**", "package-lock.json"]

permissions:
  contents: read

jobs:
  library:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version-file: .nvmrc
          cache: npm
      - run: npm ci
      - run: npm test -- --project "!tools"
      - run: npm run conformance
