module picnicd/tests/step_kms

go 1.26

require go.step.sm/crypto v0.77.1

require (
	github.com/ThalesIgnite/crypto11 v1.2.5 // indirect
	github.com/miekg/pkcs11 v1.0.3 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/thales-e-security/pool v0.0.2 // indirect
	golang.org/x/sys v0.42.0 // indirect
	golang.org/x/term v0.41.0 // indirect
)
