"""What Ansible runs: two playbooks, one action, and the shell scripts at both ends of a connection."""
