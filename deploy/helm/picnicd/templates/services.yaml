apiVersion: v1
kind: Service
metadata:
  name: {{ include "picnicd.name" . }}
  labels: {{- include "picnicd.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "picnicd.selector" . | nindent 4 }}
  ports:
    # TLS ends in the server, which needs the client's certificate.
    - { name: tls, port: {{ .Values.service.port }}, targetPort: grpc }
{{- if .Values.crl.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "picnicd.name" . }}-crl
  labels: {{- include "picnicd.labels" . | nindent 4 }}
spec:
  type: {{ .Values.crl.type }}
  # A replica that cannot sign still has the last CRL.
  publishNotReadyAddresses: true
  selector: {{- include "picnicd.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.crl.port }}, targetPort: crl }
{{- end }}
{{- if .Values.acme.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "picnicd.name" . }}-acme
  labels: {{- include "picnicd.labels" . | nindent 4 }}
spec:
  type: {{ .Values.acme.type }}
  selector: {{- include "picnicd.selector" . | nindent 4 }}
  ports:
    - { name: https, port: {{ .Values.acme.port }}, targetPort: acme }
{{- end }}
