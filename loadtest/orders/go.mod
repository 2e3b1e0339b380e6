module picnicd/loadtest/orders

go 1.26.0

require golang.org/x/crypto v0.62.0
