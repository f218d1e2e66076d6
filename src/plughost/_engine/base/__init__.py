"""What every layer uses: names, messages, files, secrets, threads, deadlines and failures."""
