"""MLlib's six clustering algorithms, with what each needs before and after its fit."""
