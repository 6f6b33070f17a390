//go:build unix

package daemon

import (
	"syscall"
	"testing"
)

// ServeNginx makes s an nginx, with these directives in its http block. One of
// them must listen on s.Addr.
func (s *Server) ServeNginx(t testing.TB, directives string) *Server {
	program := Program(t, "nginx-light", "nginx", "/usr/sbin")
	config := s.Write(t, "nginx.conf", []byte(`daemon off; master_process off; pid pid;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	`+directives+`
}`))
	return s.Serve(t, "", syscall.SIGTERM, program, "-p", s.Dir, "-e", "stderr", "-c", config)
}
