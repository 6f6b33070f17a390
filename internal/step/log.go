package step

import "log/slog"

// Logs is false for a zero Logger too, which some configuration loaders put in a nil field.
func Logs(logger *slog.Logger) bool { return logger != nil && logger.Handler() != nil }
