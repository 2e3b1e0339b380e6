"""Prints pkilint's errors in each DER file of a folder, as JSON. It runs in `pkilint-python`.

A file's suffix says what it is. Loading pkilint takes longer than linting, so one run does all.
"""

import json
import sys
from pathlib import Path

from pkilint import loader, pkix
from pkilint.pkix import certificate, crl, extension, name, ocsp
from pkilint.validation import ValidationFindingSeverity


def certificate_linter():
    """As `lint_pkix_cert`."""
    validator = certificate.create_pkix_certificate_validator_container(
        certificate.create_decoding_validators(
            name.ATTRIBUTE_TYPE_MAPPINGS, extension.EXTENSION_MAPPINGS
        ),
        [
            certificate.create_issuer_validator_container([]),
            certificate.create_validity_validator_container(),
            certificate.create_subject_validator_container([]),
            certificate.create_extensions_validator_container([]),
            certificate.create_spki_validator_container([]),
        ],
    )
    return loader.RFC5280CertificateDocumentLoader(), validator


def crl_linter():
    """As `lint_crl --type CRL --profile PKIX`."""
    validator = crl.create_pkix_crl_validator_container(
        [
            pkix.create_attribute_decoder(name.ATTRIBUTE_TYPE_MAPPINGS),
            pkix.create_extension_decoder(extension.EXTENSION_MAPPINGS),
        ],
        [
            crl.create_issuer_validator_container([]),
            crl.create_validity_validator_container([]),
            crl.create_extensions_validator_container([]),
        ],
    )
    return loader.RFC5280CertificateListDocumentLoader(), validator


def ocsp_linter():
    """As `lint_ocsp_response`."""
    validator = ocsp.create_pkix_ocsp_response_validator_container(
        [
            ocsp.create_response_decoder(),
            pkix.create_attribute_decoder(name.ATTRIBUTE_TYPE_MAPPINGS),
            pkix.create_extension_decoder(extension.EXTENSION_MAPPINGS),
        ],
        [],
    )
    return loader.RFC6960OCSPResponseDocumentLoader(), validator


LINTERS = {".crt": certificate_linter(), ".crl": crl_linter(), ".ocsp": ocsp_linter()}


def errors(file):
    reader, validator = LINTERS[file.suffix]
    try:
        document = reader.load_der_document(file.read_bytes(), file.name)
    except ValueError as error:
        return [f"unreadable: {error}"]
    return [
        f"{found.finding.code}: {found.message}"
        for result in validator.validate(document.root)
        for found in result.finding_descriptions
        if found.finding.severity <= ValidationFindingSeverity.ERROR
    ]


if __name__ == "__main__":
    json.dump({file.name: errors(file) for file in Path(sys.argv[1]).iterdir()}, sys.stdout)
