package reader

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/retrykit/retrykit/retry"
)

func wrong(ctx context.Context, body, other io.Reader, file *os.File, in *http.Request, w io.Writer) {
	var buf bytes.Buffer
	retry.Run(ctx, retry.Policy{}, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "PUT", "", body) // want "the first attempt uses up body, so a retry finds it empty"
		io.ReadAll(body)
		req.Body = io.NopCloser(other) // want "uses up other"
		println(file.Name())
		io.Copy(w, io.LimitReader(file, 1))  // want "uses up file"
		json.NewDecoder(in.Body).Decode(nil) // want "uses up in.Body"
		http.Post("", "", &buf)              // want "uses up buf"
		return err
	})
	retry.Until(ctx, retry.Policy{}, func(bool) bool { return true }, func(context.Context) (bool, error) {
		_, err := http.DefaultClient.Post("", "", body) // want "uses up body"
		return true, err
	})
	retry.DoValue(ctx, retry.Policy{}, func(context.Context) (int64, error) {
		return buf.WriteTo(w) // want "uses up buf"
	})
}

func sought(ctx context.Context, body io.Reader, file *os.File) {
	retry.DoValue(ctx, retry.Policy{}, func(context.Context) ([]byte, error) {
		file.Seek(0, io.SeekStart)
		return io.ReadAll(file)
	})
	seeker := body.(io.Seeker)
	retry.DoValue(ctx, retry.Policy{}, func(context.Context) ([]byte, error) {
		defer seeker.Seek(0, io.SeekStart)
		return io.ReadAll(body)
	})
}

func once(ctx context.Context, body io.Reader) {
	retry.DoValue(ctx, retry.Policy{Attempts: 1}, func(context.Context) ([]byte, error) { return io.ReadAll(body) })
}

func hooked(ctx context.Context, r *bytes.Reader) {
	p := retry.Policy{OnRetry: func(context.Context, retry.Event) { r.Reset(nil) }}
	retry.DoValue(ctx, p, func(context.Context) ([]byte, error) { return io.ReadAll(r) })
}

func right(ctx context.Context, data []byte, conn net.Conn, file, log *os.File, reset *bytes.Reader, w io.Writer) {
	var buf, kept bytes.Buffer
	var resp *http.Response
	var none io.Reader
	var alsoNone io.Reader = nil
	var viaInterface io.Reader = conn
	retry.Run(ctx, retry.Policy{}, func(context.Context) (err error) {
		http.Post("", "", bytes.NewReader(data))
		http.Post("", "", bytes.NewReader(kept.Bytes()))
		http.Post("", "", http.NoBody)
		http.Post("", "", nil)
		http.Post("", "", none)
		http.Post("", "", alsoNone)
		reset.Reset(data)
		io.ReadAll(reset)
		json.NewEncoder(&buf).Encode(1)
		io.Copy(w, &buf)
		io.ReadAll(conn)
		io.ReadAll(viaInterface)
		io.CopyN(w, rand.Reader, 8)
		file.ReadAt(data, 0)
		io.Copy(w, io.NewSectionReader(file, 0, 1))
		io.Copy(file, bytes.NewReader(data))
		resp, err = http.Get("")
		io.ReadAll(resp.Body)
		return err
	})
	retry.Until(ctx, retry.Policy{}, func([]byte) bool { return true }, func(context.Context) ([]byte, error) { return io.ReadAll(log) })
}
