"""The judge: control runs give a `Reference`, and by it a `Run` gets its `Verdict`."""
