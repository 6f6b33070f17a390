package results

import (
	"database/sql"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type (
	Order struct {
		ID        uuid.UUID
		CreatedAt time.Time
	}
	Customer struct {
		ID        uuid.UUID
		CreatedAt time.Time
	}
	clashing struct {
		Order
		Customer
	}
	shadowing struct {
		Order
		ID decimal.Decimal
	}
	Note struct {
		Text  string `json:"text,omitempty"`
		Stars *int   `json:"stars,omitempty"`
	}
	embeddingPointer struct {
		*Note
		N int `json:"n,omitzero"`
	}
	tagged struct {
		Cents  int64           `json:"cents,string,omitempty"`
		Lower  string          `json:"a,omitempty"`
		Upper  string          `json:"A,omitempty"`
		At     time.Time       `json:"at,omitzero"`
		Maybe  optional        `json:"maybe,omitzero"`
		Notes  map[string]Note `json:"notes,omitempty"`
		List   []*Note         `json:"list,omitempty"`
		Next   *tagged         `json:"next,omitempty"`
		Ratio  float64         `json:"ratio,omitempty"`
		Bytes  []byte          `json:"bytes,omitempty"`
		Coords [2]Note
	}
	pointers struct {
		Lines *[]int
		Names *map[string]bool
		Text  *pgtype.Text
		Twice **int
		ID    *uuid.NullUUID
		Price *decimal.Decimal `json:",omitempty"`
	}
	database struct {
		Text  pgtype.Text
		N     pgtype.Int8 `json:",omitzero"`
		Name  sql.NullString
		Price decimal.NullDecimal
		ByID  map[uuid.UUID]decimal.Decimal
	}
	messages struct {
		At    *timestamppb.Timestamp
		Waits []*durationpb.Duration
		Name  *wrapperspb.StringValue `json:",omitempty"`
	}
	stamped struct {
		time.Time
		Cents int
	}
	private struct {
		N  int
		id uuid.UUID //nolint:unused // set by reflection, and lost by JSON
	}
)

// An optional tells a null from a field that is absent.
type optional struct{ IsSet bool }

func (optional) MarshalJSON() ([]byte, error)  { return []byte("null"), nil }
func (o *optional) UnmarshalJSON([]byte) error { o.IsSet = true; return nil }

// A totalled has a key that no field has.
type totalled struct {
	Cents int
	Tax   int `json:",omitempty"`
}

func (v totalled) MarshalJSON() ([]byte, error) {
	type plain totalled
	return json.Marshal(struct {
		plain
		Total int
	}{plain(v), v.Cents + v.Tax})
}

// A masked does not come back, although it gives the same JSON again.
type masked struct{ Card string }

func (masked) MarshalJSON() ([]byte, error) { return []byte(`{"Card":""}`), nil }

// A salted gives other JSON each time.
type salted struct{ n int }

func (s salted) MarshalJSON() ([]byte, error) { return json.Marshal([2]int{s.n, rand.Int()}) }

func (s *salted) UnmarshalJSON(text []byte) error {
	var pair [2]int
	err := json.Unmarshal(text, &pair)
	s.n = pair[0]
	return err
}

// A kind is one type of result.
type kind struct {
	name       string
	someFail   bool // JSON changes some of its values
	check      func(t *testing.T, seed uint64) (stored []byte)
	replayOnly func(stored []byte) error
}

var kinds = []kind{
	kindOf[clashing](true), kindOf[shadowing](true), kindOf[embeddingPointer](true), kindOf[tagged](false),
	kindOf[pointers](false), kindOf[database](false), kindOf[messages](false), kindOf[stamped](true), kindOf[private](true),
	kindOf[totalled](false), kindOf[[]totalled](false), kindOf[masked](true), kindOf[salted](false),
	kindOf[map[time.Time]*Order](false), kindOf[*[]Note](false), kindOf[*timestamppb.Timestamp](false),
}
