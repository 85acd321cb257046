# One task does all of a board's work, so no board ever waits for another at the end of a step.
- name: Gate the boards
  hosts: all
  gather_facts: false
  # When all forks are busy this strategy sleeps, where `linear` and `free` spin.
  strategy: ansible.builtin.host_pinned
  any_errors_fatal: false
  tags: [always]
  vars:
    # Else a worker shares a terminal that nobody sees, and is stopped for good when a program asks a question there.
    ansible_worker_session_isolation: true
  tasks:
    - name: Gate a board
      gate_board:
      # The action keeps the time itself, as it must clean up afterwards.
      timeout: 0
