// Orders certificates through ACME, with Go's own client. Each line of its input is a number of
// orders. When they have all been downloaded, it prints the seconds that they took.
package main

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
)

const (
	clients = 16
	// An address needs no DNS server.
	address = "127.0.0.1"
)

func main() {
	directory := flag.String("directory", "", "the URL of an open CA's directory")
	trusted := flag.String("ca", "", "the CA of the server's TLS certificate")
	port := flag.String("port", "", "the port of http-01")
	flag.Parse()

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(*trusted)))
	config := &tls.Config{
		RootCAs:            roots,
		ClientSessionCache: tls.NewLRUClientSessionCache(clients),
		CurvePreferences:   []tls.CurveID{tls.X25519},
	}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: time.Minute}
	key := newKey()
	newClient := func() *acme.Client {
		return &acme.Client{Key: key, DirectoryURL: *directory, HTTPClient: web}
	}
	first := newClient()
	account := must(first.Register(context.Background(), &acme.Account{}, acme.AcceptTOS))
	answer := func(reply http.ResponseWriter, request *http.Request) {
		fmt.Fprint(reply, must(first.HTTP01ChallengeResponse(path.Base(request.URL.Path))))
	}
	go http.Serve(must(net.Listen("tcp", address+":"+*port)), http.HandlerFunc(answer))

	orders := make(chan *sync.WaitGroup)
	for range clients {
		client := newClient()
		client.KID = acme.KeyID(account.URI)
		go func() {
			for round := range orders {
				order(client)
				round.Done()
			}
		}()
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		start := time.Now()
		var round sync.WaitGroup
		for range must(strconv.Atoi(lines.Text())) {
			round.Add(1)
			orders <- &round
		}
		round.Wait()
		fmt.Println(time.Since(start).Seconds())
	}
}

// order makes five requests: the order, its authorization, the challenge, the CSR and the download.
func order(client *acme.Client) {
	ctx := context.Background()
	order := must(client.AuthorizeOrder(ctx, acme.IPIDs(address)))
	challenge := must(client.GetAuthorization(ctx, order.AuthzURLs[0])).Challenges[0]
	if result := must(client.Accept(ctx, challenge)); result.Status != acme.StatusValid {
		log.Fatal(result.Error)
	}
	wanted := &x509.CertificateRequest{IPAddresses: []net.IP{net.ParseIP(address)}}
	csr := must(x509.CreateCertificateRequest(rand.Reader, wanted, newKey()))
	if _, _, err := client.CreateOrderCert(ctx, order.FinalizeURL, csr, true); err != nil {
		log.Fatal(err)
	}
}

func newKey() *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
