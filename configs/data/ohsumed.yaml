name: ohsumed
