//go:build go1.27

package results

import (
	"encoding/json/jsontext"
	"strconv"
)

// A streamed has only the methods that encoding/json calls from Go 1.27 on.
type streamed struct{ n int }

func (s streamed) MarshalJSONTo(e *jsontext.Encoder) error {
	return e.WriteValue(jsontext.Value(`{"value":` + strconv.Itoa(s.n) + `}`))
}

func (s *streamed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	text, err := d.ReadValue()
	if err == nil {
		s.n, err = strconv.Atoi(string(text[len(`{"value":`) : len(text)-1]))
	}
	return err
}

// A listed is a struct that is a list in JSON.
type listed struct{ N int }

func (l listed) MarshalJSONTo(e *jsontext.Encoder) error {
	return e.WriteValue(jsontext.Value("[" + strconv.Itoa(l.N) + "]"))
}

func (l *listed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	text, err := d.ReadValue()
	if err == nil {
		l.N, err = strconv.Atoi(string(text[1 : len(text)-1]))
	}
	return err
}

func init() {
	kinds = append(kinds, kindOf[streamed](false), kindOf[struct {
		List  listed
		Total totalled
		Value *streamed `json:",omitempty"`
	}](false))
}
