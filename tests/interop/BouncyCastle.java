// Bouncy Castle's side of the interoperability test.
//
// For each NAME=SET argument it validates NAME.chain (a leaf and an intermediate) under NAME.root
// with NAME.crls, requires NAME.revoked to fail as revoked, and writes a CA of its own: NAME.bc-key,
// -root, -leaf, -revoked, -crl and -csr.

import java.io.ByteArrayInputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.Security;
import java.security.cert.CertPathValidator;
import java.security.cert.CertPathValidatorException;
import java.security.cert.CertStore;
import java.security.cert.CertificateFactory;
import java.security.cert.CollectionCertStoreParameters;
import java.security.cert.PKIXParameters;
import java.security.cert.TrustAnchor;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Set;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.CRLReason;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.cert.X509v2CRLBuilder;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.bouncycastle.operator.ContentSigner;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.bouncycastle.operator.jcajce.JcaContentVerifierProviderBuilder;
import org.bouncycastle.pkcs.PKCS10CertificationRequest;
import org.bouncycastle.pkcs.jcajce.JcaPKCS10CertificationRequestBuilder;
import org.bouncycastle.pqc.jcajce.provider.BouncyCastlePQCProvider;
import org.bouncycastle.pqc.jcajce.spec.PicnicParameterSpec;

public final class BouncyCastle {
    private static final String[] SIGNATURES = {
        "PICNIC", "SHA512withPICNIC", "SHAKE256withPICNIC", "SHA3-512withPICNIC",
    };
    private static final Date START = Date.from(Instant.now().minus(Duration.ofHours(1)));
    private static final Date END = Date.from(Instant.now().plus(Duration.ofDays(30)));
    private static final X500Name ROOT = new X500Name("CN=Bouncy Root");

    private BouncyCastle() {}

    public static void main(String[] arguments) throws Exception {
        Security.insertProviderAt(new BouncyCastleProvider(), 1);
        Security.insertProviderAt(new BouncyCastlePQCProvider(), 2);
        for (int place = 0; place < arguments.length; place++) {
            String[] pair = arguments[place].split("=");
            checkOurs(pair[0]);
            makeTheirs(pair[0], pair[1], SIGNATURES[place % SIGNATURES.length]);
            System.out.println(pair[0] + " is valid");
        }
    }

    private static void checkOurs(String name) throws Exception {
        validate(name, ".chain");
        try {
            validate(name, ".revoked");
            throw new AssertionError(name + ": a revoked certificate passed");
        } catch (CertPathValidatorException expected) {
            if (!expected.getMessage().contains("revocation")) {
                throw expected;
            }
        }
        var request = new PKCS10CertificationRequest(Files.readAllBytes(Path.of(name + ".csr")));
        var verifier = new JcaContentVerifierProviderBuilder().setProvider("BCPQC");
        if (!request.isSignatureValid(verifier.build(request.getSubjectPublicKeyInfo()))) {
            throw new AssertionError(name + ": the request's signature is wrong");
        }
    }

    private static void validate(String name, String chainFile) throws Exception {
        var factory = CertificateFactory.getInstance("X.509", "BC");
        var root = (X509Certificate) factory.generateCertificate(read(name + ".root"));
        root.verify(root.getPublicKey());
        var chain = List.copyOf(factory.generateCertificates(read(name + chainFile)));
        List<Object> known = new ArrayList<>(chain);
        known.addAll(factory.generateCRLs(read(name + ".crls")));

        var parameters = new PKIXParameters(Set.of(new TrustAnchor(root, null)));
        parameters.addCertStore(
                CertStore.getInstance("Collection", new CollectionCertStoreParameters(known), "BC"));
        CertPathValidator.getInstance("PKIX", "BC").validate(factory.generateCertPath(chain), parameters);
    }

    private static void makeTheirs(String name, String set, String signature) throws Exception {
        var generator = KeyPairGenerator.getInstance("Picnic", "BCPQC");
        generator.initialize(PicnicParameterSpec.fromName(set));
        KeyPair root = generator.generateKeyPair();
        KeyPair leaf = generator.generateKeyPair();
        write(name + ".bc-key", root.getPrivate().getEncoded());

        var own = certificate(1, ROOT, root).addExtension(Extension.basicConstraints, true, new BasicConstraints(true));
        write(name + ".bc-root", own.build(signer("PICNIC", root)).getEncoded());
        var subject = new X500Name("CN=Bouncy Leaf");
        write(name + ".bc-leaf", certificate(2, subject, leaf).build(signer(signature, root)).getEncoded());
        write(name + ".bc-revoked", certificate(3, subject, leaf).build(signer("PICNIC", root)).getEncoded());

        var crl = new X509v2CRLBuilder(ROOT, START).setNextUpdate(END);
        crl.addCRLEntry(BigInteger.valueOf(3), START, CRLReason.superseded);
        write(name + ".bc-crl", crl.build(signer("PICNIC", root)).getEncoded());
        var request = new JcaPKCS10CertificationRequestBuilder(subject, leaf.getPublic());
        write(name + ".bc-csr", request.build(signer(signature, leaf)).getEncoded());
    }

    private static JcaX509v3CertificateBuilder certificate(int serial, X500Name subject, KeyPair key) {
        return new JcaX509v3CertificateBuilder(ROOT, BigInteger.valueOf(serial), START, END, subject, key.getPublic());
    }

    private static ContentSigner signer(String signature, KeyPair key) throws Exception {
        return new JcaContentSignerBuilder(signature).setProvider("BCPQC").build(key.getPrivate());
    }

    private static ByteArrayInputStream read(String file) throws Exception {
        return new ByteArrayInputStream(Files.readAllBytes(Path.of(file)));
    }

    private static void write(String file, byte[] contents) throws Exception {
        Files.write(Path.of(file), contents);
    }
}
