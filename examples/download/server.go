package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// newCuttingServer serves a file, with ranges, but cuts each response after limit bytes.
func newCuttingServer(file func() []byte, limit int64) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := file()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)))
		whole := bytes.NewReader(content)
		http.ServeContent(w, r, "", time.Time{}, struct {
			io.Reader
			io.Seeker
		}{io.LimitReader(whole, limit), whole})
	}))
}
