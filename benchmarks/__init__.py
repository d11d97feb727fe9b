"""Speed, memory and quality, each as a ratio within one run: `python -m benchmarks [NAME]...`."""
