"""What users do with cases and their results, as library calls. One module or package each."""
