// Download resumes a file from a server, started here, that keeps cutting it.
// Two attempts are enough for any number of cuts, since each makes progress.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func main() {
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	server := newCuttingServer(func() []byte { return content })
	defer server.Close()

	if err := save(context.Background(), server.URL, len(content), sha256.Sum256(content)); err != nil {
		log.Fatal(err)
	}
}

// save downloads url to a temporary file, and checks the file's hash.
func save(ctx context.Context, url string, size int, want [sha256.Size]byte) error {
	file, err := os.CreateTemp("", "download")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	d := &download{url: url, to: file}
	show := func(_ context.Context, e retry.Event) {
		fmt.Printf("attempt %d: %3d%% %v\n", e.Attempt, 100*d.written/int64(size), e.Err)
	}
	policy := retry.Policy{Attempts: 2, If: retryhttp.Transient, OnRetry: show, OnDone: show}
	if err := retry.Run(ctx, policy, d.resume); err != nil {
		return err
	}

	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, d.written)); err != nil {
		return err
	}
	if got := [sha256.Size]byte(hash.Sum(nil)); got != want {
		return fmt.Errorf("SHA-256 is %x, want %x", got, want)
	}
	fmt.Println(d.written, "bytes, SHA-256 matches")
	return nil
}
