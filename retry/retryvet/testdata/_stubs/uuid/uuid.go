// Package uuid has the shape of the part of google/uuid that the checks know.
package uuid

type UUID [16]byte

func (UUID) String() string { return "" }

func New() UUID                  { return UUID{} }
func NewString() string          { return "" }
func NewV7() (UUID, error)       { return UUID{}, nil }
func Must(id UUID, _ error) UUID { return id }
func NewSHA1(UUID, []byte) UUID  { return UUID{} }
