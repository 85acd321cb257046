cmake_minimum_required(VERSION 3.18)
project(release_gate NONE)
enable_testing()

find_program(RELEASECHECK releasecheck REQUIRED)
set(config "${CMAKE_CURRENT_SOURCE_DIR}/releasecheck.toml")

add_test(NAME gate-self-test COMMAND "${RELEASECHECK}" --self-test --config "${config}")
set_tests_properties(gate-self-test PROPERTIES LABELS cpu)

# No SKIP_RETURN_CODE: exit code 3 says that the board is unproven, and must fail.
add_test(NAME gate-board
  COMMAND "${RELEASECHECK}" --config "${config}" --hardware require
          --record run.jsonl --junit junit.xml --html report.html)
set_tests_properties(gate-board PROPERTIES LABELS board RUN_SERIAL TRUE TIMEOUT 7200)
