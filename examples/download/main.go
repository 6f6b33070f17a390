// Download fetches a large file from a server, started here, that keeps cutting
// it. The code that reads the body does not notice.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func main() {
	content := make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	server := newCuttingServer(func() []byte { return content }, 12<<20)
	defer server.Close()

	hash := sha256.New()
	if err := download(server.URL, hash); err != nil {
		log.Fatal(err)
	}
	got, want := [sha256.Size]byte(hash.Sum(nil)), sha256.Sum256(content)
	if got != want {
		log.Fatalf("SHA-256 is %x, want %x", got, want)
	}
	fmt.Printf("SHA-256 %x matches\n", got)
}

// download copies url to w, with a progress line at each cut and at the end.
func download(url string, w io.Writer) error {
	var p progress
	show := func(_ context.Context, e retry.Event) { fmt.Printf("%v %v, resuming\n", p, e.Err) }
	client := &http.Client{Transport: &retryhttp.Transport{Resume: true, Policy: retry.Policy{OnRetry: show}}}

	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return err
	}
	p.total = resp.ContentLength
	if _, err := io.Copy(io.MultiWriter(w, &p), resp.Body); err != nil {
		return err
	}
	fmt.Println(p, "done")
	return nil
}

// progress counts the bytes that are written to it.
type progress struct{ done, total int64 }

func (p *progress) Write(b []byte) (int, error) {
	p.done += int64(len(b))
	return len(b), nil
}

func (p progress) String() string { return fmt.Sprintf("%d of %d MiB:", p.done>>20, p.total>>20) }
