"""Prints the revision of a job whose id is the same in every run."""

import os

import ringtune

os.write(1, f"{ringtune.fetch(job='train').revision}\n".encode())
