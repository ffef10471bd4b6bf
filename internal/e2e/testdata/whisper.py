"""Serves openai/whisper-tiny on OpenAI's transcription route, and prints its port."""

import email
import io
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import soundfile
import torch
from scipy.signal import resample_poly
from transformers import pipeline

RATE = 16000
hear = pipeline("automatic-speech-recognition", "openai/whisper-tiny")
torch.set_num_threads(1)
hear(torch.zeros(RATE).numpy(), generate_kwargs={"max_new_tokens": 1})  # the first run is slow


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
        audio = next(part for part in form.get_payload() if part.get_filename())
        samples, rate = soundfile.read(io.BytesIO(audio.get_payload(decode=True)), dtype="float32")
        text = hear(resample_poly(samples, RATE, rate))["text"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"text": text}).encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
