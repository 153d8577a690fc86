keep: true
