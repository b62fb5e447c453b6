// Package page serves a read-only page of the running models. Its files are in static, and need no build.
package page

import (
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/kernflow/kernflow/internal/service/client"
)

//go:embed static/index.html static/*.css static/*.js static/uplot/uPlot.min.css static/uplot/uPlot.iife.min.js
var files embed.FS

// IsLoopback reports whether an address, with or without a port, is this machine's alone.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// New returns the page for a listener's address. It needs a password, unless the address is a loopback address.
// conn gives nil until there is a connection.
func New(address, password string, conn func() *client.Conn) http.Handler {
	static, _ := fs.Sub(files, "static") // the folder is embedded
	views, mux := &views{conn: conn}, http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.HandleFunc("GET /api/models", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, views.overview()) })
	mux.HandleFunc("GET /api/models/{name}", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, views.detail(r.PathValue("name"), r.URL.Query().Get("unit")))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		_, given, tried := r.BasicAuth()
		got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(password))
		switch {
		case password != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			// A challenge to the page's script would open the browser's dialog every second, and hide the refusal from the script.
			if !tried || r.Header.Get("X-Requested-With") == "" {
				w.Header().Set("WWW-Authenticate", `Basic realm="kernflow", charset="UTF-8"`)
			}
			http.Error(w, "Give the page's password, with any user name.", http.StatusUnauthorized)
		case password == "" && (!IsLoopback(address) || !isLocal(r)):
			http.Error(w, "This page shows your data, so beyond this machine it needs a password. Set KERNFLOW_PAGE_PASSWORD, and start kernflow again.", http.StatusForbidden)
		default:
			if r.URL.Path == "/" {
				go views.status() // while the browser loads the scripts
			}
			mux.ServeHTTP(w, r)
		}
	})
}

// isLocal is false behind a proxy that was set up for /metrics, and for another site whose name was pointed at this machine.
func isLocal(r *http.Request) bool {
	return IsLoopback(r.Host) && r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-Ip")+r.Header.Get("Via") == ""
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the browser asks again
}
