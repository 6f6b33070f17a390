package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/retry/retryhttp"
)

var client = &http.Client{Transport: &retryhttp.Transport{Buffer: 64 << 10}}

// sendPayment may be called again with the same key, after any error.
func sendPayment(ctx context.Context, url, key string, amount int) (paid receipt, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprint("amount=", amount)))
	if err != nil {
		return paid, err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := client.Do(req)
	if err != nil {
		return paid, err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return paid, err
	}
	err = json.NewDecoder(resp.Body).Decode(&paid)
	return paid, err
}
