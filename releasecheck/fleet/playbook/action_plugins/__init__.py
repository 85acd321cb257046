"""Ansible finds these because they lie beside the playbook."""
