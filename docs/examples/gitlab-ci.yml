# Save as .gitlab-ci.yml. Set LEMONADE_API_KEY as a masked variable if the server needs a key.
variables:
  GIT_SUBMODULE_STRATEGY: normal

default:
  before_script:
    - python3 -m venv .venv && .venv/bin/pip install ./tools/releasecheck

self-test:
  image: python:3.12
  script:
    - .venv/bin/releasecheck --self-test --config releasecheck.toml

board:
  needs: [self-test]
  rules:
    - if: $CI_COMMIT_TAG
  # A runner with the shell executor, on the board.
  tags: [npu-board]
  resource_group: npu-board
  timeout: 2h
  script:
    - >-
      .venv/bin/releasecheck --config releasecheck.toml --hardware require
      --record run.jsonl --junit junit.xml --html report.html
  artifacts:
    when: always
    paths: [run.jsonl, report.html]
    reports:
      junit: junit.xml
