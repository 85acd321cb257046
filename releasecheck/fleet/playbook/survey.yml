# Connects to nothing. It lets Ansible say which boards are meant, and what the inventory sets for each.
- name: List the boards
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.host_pinned
  tags: [always]
  vars:
    # As in gate.yml: a lookup may ask a question too.
    ansible_worker_session_isolation: true
  tasks:
    - name: Show a board's variables
      vars:
        # Not the `default` filter: it would silently drop a value that names an undefined variable.
        _releasecheck_given: "{{ query('ansible.builtin.varnames', '^releasecheck_') }}"
      ansible.builtin.debug:
        msg:
          place: "{{ ansible_play_hosts_all.index(inventory_hostname) }}"
          options: "{{ releasecheck_options if 'releasecheck_options' in _releasecheck_given else [] }}"
          bundle: "{{ releasecheck_bundle if 'releasecheck_bundle' in _releasecheck_given else '' }}"
          tmpdir: "{{ releasecheck_tmpdir if 'releasecheck_tmpdir' in _releasecheck_given else '' }}"
