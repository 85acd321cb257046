"""`releasecheck fleet`: the gate on many boards, through Ansible. Nothing here is public."""
