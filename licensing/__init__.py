"""The pure classifier. Nothing here touches a network, a broker or a database."""
