"""FCM, MEC, FC-QR and PCM, and their transfer forms."""
