name: senses
