package sqltest

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/runtime/protoimpl"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var resultScenarios = []scenario{
	{"Once: a result that JSON would change commits nothing", lossyResults},
	{"Once: ordinary results pass", ordinaryResults},
	{"Once: a random result comes back equal, or nothing commits", randomResults},
	{"Once: a field may be added or removed, and not renamed", changedResultTypes},
}

// A trial gives Once one result under a new key, and then replays it.
type trial func(*testing.T, *retrysql.Ledger[session], string) (first, replayed any, _ error)

func returning[T any](v T) trial {
	return func(t *testing.T, l *retrysql.Ledger[session], id string) (any, any, error) {
		first, err := retrysql.Once(t.Context(), eager, l, keyOf(id), writing(v))
		if err != nil {
			return nil, nil, err
		}
		replayed, err := retrysql.Once(t.Context(), eager, l, keyOf(id), writing(*new(T)))
		return first, replayed, err
	}
}

type (
	left    struct{ ID int }
	right   struct{ ID int }
	stamped struct {
		time.Time
		Cents int
	}
	oneWay  struct{ id *int }
	instant struct{ time.Time }

	// opaque has the layout of a message that was generated with hidden fields.
	opaque struct {
		state         protoimpl.MessageState //nolint:unused // it marks a message
		xxx_hidden_Id int64                  //nolint:revive // the generator's name
	}
)

func (w oneWay) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `{"id": %d}`, *w.id), nil }

func lossyResults(t *testing.T, e *env) {
	l := e.created(t)
	withUnknownField := timestamppb.Now()
	withUnknownField.ProtoReflect().SetUnknown([]byte{0x78, 1})
	for says, try := range map[string]trial{
		"result.id is unexported":                  returning(struct{ id, cents int64 }{7, 1000}),
		"result[0].Inner.at is unexported":         returning([]struct{ Inner *struct{ at time.Time } }{{&struct{ at time.Time }{time.Now()}}}),
		`result["id"] is a int64 in an interface`:  returning(map[string]any{"id": int64(1234567890123456789)}),
		"result is a sqltest.left in an interface": returning[any](left{1}),
		"result.Note is not UTF-8":                 returning(struct{ Note string }{"\xff"}),
		"result has a key that comes back changed": returning(map[string]int{"\xff": 1}),
		"result.Cents is left out":                 returning(stamped{time.Now(), 5}),
		"result.left.ID comes back changed": returning(struct {
			left
			right
		}{left{1}, right{2}}),
		"give sqltest.oneWay an UnmarshalJSON":  returning(oneWay{new(7)}),
		"result.xxx_hidden_Id is a hidden part": returning(&opaque{xxx_hidden_Id: 7}),
		"result.unknownFields is a hidden part": returning(withUnknownField),
	} {
		_, _, err := try(t, l, says)
		testutil.Says(t, err, says)
		testutil.Misses(t, err, retry.ErrMaxAttempts, retry.ErrOutcomeUnknown)
	}
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)
}

func ordinaryResults(t *testing.T, e *env) {
	l := e.created(t)
	message := timestamppb.Now()
	_, err := proto.Marshal(message) // which fills its caches
	testutil.OK(t, err)
	dynamic, err := structpb.NewStruct(map[string]any{"a": 1})
	testutil.OK(t, err)
	for name, try := range map[string]trial{
		"a time":          returning(time.Now()),
		"times as keys":   returning(map[time.Time][]time.Time{time.Now(): {time.Now().In(time.FixedZone("IST", 19800))}}),
		"a wrapped time":  returning(instant{time.Now()}),
		"decimals":        returning([]decimal.NullDecimal{{}, decimal.NewNullDecimal(decimal.RequireFromString("1.50"))}),
		"a big number":    returning(new(big.Int).Lsh(big.NewInt(1), 200)),
		"a UUID":          returning(map[uuid.UUID]uuid.NullUUID{uuid.New(): {UUID: uuid.New(), Valid: true}}),
		"an address":      returning(netip.MustParseAddr("127.0.0.1")),
		"sql.Null types":  returning([]sql.NullTime{{}, {Time: time.Now(), Valid: true}}),
		"a generic Null":  returning(sql.Null[int64]{V: 1 << 60, Valid: true}),
		"raw JSON":        returning([]json.RawMessage{nil, []byte(`{ "a": "<b>" }`)}),
		"a message":       returning(message),
		"a dynamic one":   returning(dynamic),
		"decoded JSON":    returning(map[string]any{"a": []any{1.5, "b", nil, true}, "none": []any(nil)}),
		"a field not set": returning(receipt{ID: 7}),
		"nothing":         returning(struct{}{}),
		"left out or empty": returning(struct {
			Secret string `json:"-"`
			Lines  []int  `json:",omitempty"`
		}{"x", []int{}}),
	} {
		first, replayed, err := try(t, l, name)
		testutil.Equal(t, name+": error", err, nil)
		testutil.Equal(t, name+": the replay", toJSON(t, replayed), toJSON(t, first))
	}
}

func toJSON(t *testing.T, v any) string {
	text, err := json.Marshal(v)
	testutil.OK(t, err)
	return string(text)
}

// A mixture has fields that JSON keeps, and fields that it changes unless they are zero.
type mixture struct {
	N       int64
	F       float32
	Text    string
	Bytes   []byte
	At      time.Time
	Price   decimal.Decimal
	ID      uuid.UUID
	Null    sql.NullString
	Next    *mixture
	List    []mixture `json:",omitempty"`
	ByName  map[string]mixture
	Any     any
	Stamped *stamped
	hidden  int
}

func randomMixture(r *rand.Rand, depth int) (m mixture) {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	m.N = r.Int64()
	m.F = r.Float32()
	m.Text = strings.Repeat("é<", r.IntN(3))
	m.Bytes = []byte{byte(r.Int()), 0xff}[:r.IntN(3)]
	m.At = time.Unix(r.Int64N(1<<32), r.Int64N(1e9))
	m.Price = decimal.New(r.Int64(), -r.Int32N(9))
	m.ID[r.IntN(16)] = byte(r.Int())
	m.Null = sql.NullString{String: m.Text, Valid: oneIn(2)}
	m.Any = []any{nil, "text", 1.5, true, map[string]any{"a": []any{"b"}}}[r.IntN(5)]
	switch r.IntN(40) {
	case 0:
		m.hidden = 1
	case 1:
		m.Text += "\xc3"
	case 2:
		m.Any = []any{r.Int64(), m.At, []string{"a"}, []byte("a"), &m.N, map[string]any{"n": 1}}[r.IntN(6)]
	case 3:
		m.Stamped = &stamped{m.At, r.IntN(2)}
	}
	if depth > 0 && oneIn(2) {
		m.Next = new(randomMixture(r, depth-1))
	}
	if depth > 0 && oneIn(2) {
		m.List = []mixture{randomMixture(r, depth-1)}
		m.ByName = map[string]mixture{m.Text: randomMixture(r, depth-1)}
	}
	return m
}

func randomResults(t *testing.T, e *env) {
	l := e.created(t)
	options := cmp.Options{cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })}
	seeds := testutil.Size(100, 1000)
	committed := 0
	for seed := range seeds {
		want := randomMixture(rand.New(rand.NewPCG(uint64(seed), 2)), 2)
		var decoded mixture
		testutil.OK(t, json.Unmarshal([]byte(toJSON(t, want)), &decoded))
		survives := cmp.Equal(want, decoded, options)

		first, replayed, err := returning(want)(t, l, fmt.Sprint(seed))
		if survives != (err == nil) {
			t.Fatalf("seed %d: error %v, and JSON changes:\n%s", seed, err, cmp.Diff(want, decoded, options))
		}
		if err == nil {
			committed++
			testutil.Equal(t, fmt.Sprint("seed ", seed), cmp.Diff([]any{want, want}, []any{first, replayed}, options), "")
		}
	}
	testutil.Equal(t, "writes", e.number(t, countWrites), committed)
	if committed < seeds/4 || committed == seeds {
		t.Errorf("%d of %d committed, want some of each", committed, seeds)
	}
}

func replayedAs[T any](t *testing.T, l *retrysql.Ledger[session]) error {
	_, err := retrysql.Once(t.Context(), eager, l, keyOf("1"), func(context.Context, session) (T, error) { panic("it ran again") })
	return err
}

func changedResultTypes(t *testing.T, e *env) {
	type line struct{ Cents, Count int }
	type renamedLine struct{ Amount, Count int }
	type Header struct{ Total int }
	type order[L any] struct {
		Total int
		Lines map[string][]*L
	}
	l := e.created(t)
	_, _, err := returning(order[line]{5, map[string][]*line{"a": {nil, {5, 1}}}})(t, l, "1")
	testutil.OK(t, err)

	for name, err := range map[string]error{
		"added":                  replayedAs[order[struct{ Cents, Count, Tax int }]](t, l),
		"removed":                replayedAs[order[struct{ Count int }]](t, l),
		"in another case":        replayedAs[order[struct{ CENTS int }]](t, l),
		"moved into an embedded": replayedAs[struct{ Header }](t, l),
		"in different objects": replayedAs[struct {
			Lines map[string][]struct{ Cents, Count, Tax int }
		}](t, l),
		"removed beside one that is omitted": replayedAs[order[struct {
			Count int
			Note  string `json:",omitempty"`
		}]](t, l),
	} {
		testutil.Equal(t, name, err, nil)
	}
	for says, err := range map[string]error{
		`lost the key "Cents" and gained "Amount"`: replayedAs[order[renamedLine]](t, l),
		`lost the key "Lines" and gained "Sum"`:    replayedAs[struct{ Sum int }](t, l),
		`lost the key "Cents" and gained "amount"`: replayedAs[order[struct {
			Amount int `json:"amount,omitempty"`
			Count  int
		}]](t, l),
	} {
		testutil.Says(t, err, says)
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	}
}
